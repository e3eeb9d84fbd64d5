// The shipped images in a real container engine.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { describe, test } from 'node:test';

import { Load } from './load.mjs';
import { eventually, run } from './support.mjs';

const podman = (words) => run('podman', words.split(' '));
const inspect = (id, field) => podman(`inspect --format {{.${field}}} ${id}`);

/** Gives the container's id and origin, once it passes the image's health check. */
async function start(words) {
  // A loaded machine can hold a client back for longer than the default grace.
  const id = await podman(`run --detach --pull=never --read-only --read-only-tmpfs=false \
--cap-drop=all --security-opt=no-new-privileges --env LASTCALL_IDLE_GRACE_MS=3000 ${words}`);
  await eventually(() => podman(`healthcheck run ${id}`));

  const status = await readFile(`/proc/${await inspect(id, 'State.Pid')}/status`, 'utf8');
  assert.match(status, /^Name:\tlastcall$/m);
  assert.match(status, /^NSpid:.*\t1$/m);
  assert.match(status, /^Uid:\t[1-9]/m);
  assert.match(status, /^CapEff:\t0+$/m);
  return [id, `http://${await inspect(id, 'NetworkSettings.IPAddress')}:3800`];
}

/** With no balancer in front, a client that comes after the stop is refused. None may be before it. */
async function assertStopLosesNothing(t, id, load, meanwhile = async () => {}) {
  try {
    await eventually(() => assert.ok(load.answered > 200));
    await meanwhile();
    assert.deepEqual(load.refused, []);
    await podman(`stop ${id}`);
  } finally {
    await load.stop();
  }
  t.diagnostic(String(load));
  assert.deepEqual(load.lost, []);
  assert.equal(await inspect(id, 'State.ExitCode'), '0');
}

async function deploy(id, lastcall) {
  const serving = async () => JSON.parse(await podman(`exec ${id} ${lastcall} status --json`)).serving.pid;
  const old = await serving();
  await podman(`exec ${id} ${lastcall} deploy`);
  assert.notEqual(await serving(), old);
}

describe('podman', () => {
  test('the image serves a mounted folder as an unprivileged PID 1, and stops under load', async (t) => {
    const [id, origin] = await start(`--volume ${process.env.WORK}/site/public:/srv/www:ro lastcall:0.2.0`);
    await assert.rejects(podman(`exec ${id} /lastcall probe /missing`), { code: 1 });
    await assertStopLosesNothing(t, id, new Load(origin).visits());
  });

  test('the image is the base of an application, which is deployed and stopped under load', async (t) => {
    const [id, origin] = await start('--env LASTCALL_SHUTDOWN_TIMEOUT_MS=20s --stop-timeout 25 my-go:1');
    await assertStopLosesNothing(t, id, new Load(origin).posts(), () => deploy(id, '/lastcall'));
  });

  test('the image of node.Dockerfile is deployed and stopped under load', async (t) => {
    const [id, origin] = await start('my-app:1');
    await assertStopLosesNothing(t, id, new Load(origin).posts(), () => deploy(id, 'lastcall'));
  });

  test('the binary does not need the /etc, /proc or /dev that an engine adds', async (t) => {
    const root = `${process.env.WORK}/site`;
    await run('cp', [process.env.BINARY, `${root}/lastcall`]);
    const server = spawn('chroot', [root, '/lastcall', '/public'], { stdio: 'ignore' });
    t.after(() => server.kill());
    await eventually(() => run('chroot', [root, '/lastcall', 'probe']));
    assert.equal(await (await fetch('http://127.0.0.1:3800/')).text(), 'the site');
  });
});

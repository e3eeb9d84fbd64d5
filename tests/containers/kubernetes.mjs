// The shipped manifests on a real Kubernetes.

import assert from 'node:assert/strict';
import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { describe, test } from 'node:test';
import { connect } from 'node:tls';

import { Deployment, RECIPES } from './deployment.mjs';
import { Load } from './load.mjs';
import { eventually, run } from './support.mjs';

async function assertStatusIsOnItsOwnPort(deployment) {
  const [{ spec, status }] = deployment.pods;
  const { readinessProbe, livenessProbe } = spec.containers[0];
  assert.deepEqual([readinessProbe.httpGet.port, livenessProbe.httpGet.port], ['status', 'status']);
  const ask = async (path) => (await fetch(`http://${status.podIP}:9090${path}`)).text();
  assert.match(await ask('/livez'), /^alive/);
  assert.match(await ask('/metrics'), /^lastcall_/m);
  assert.equal((await fetch(`${deployment.origin}/metrics`)).status, 404);
}

async function assertNothingIsLost(t, deployment, load) {
  try {
    await deployment.roll();
    await deployment.roll();
    await deployment.scale(2);
    const budget = `wait poddisruptionbudget/${deployment.name} --for=jsonpath={.status.`;
    await deployment.kubectl(`${budget}desiredHealthy}=1`);
    await deployment.kubectl(`${budget}disruptionsAllowed}=1`);
    await deployment.evict();
  } finally {
    await load.stop();
  }
  t.diagnostic(`${deployment.namespace}: ${load}`);
  assert.deepEqual({ lost: load.lost, refused: load.refused }, { lost: [], refused: [] });
  assert.ok(load.answered > 1000);
  assert.deepEqual(deployment.exits, Array(3 + 3 + 1 + 1).fill({ code: 0, restartCount: 0 }));
}

/** Puts a new certificate in the secret, and gives its fingerprint. */
async function renew(deployment) {
  const [cert, key] = [`${process.env.WORK}/site.crt`, `${process.env.WORK}/site.key`];
  await run('openssl', `req -x509 -newkey rsa:2048 -nodes -subj /CN=site -out ${cert} -keyout ${key}`.split(' '));
  const secret = await deployment.kubectl(`create secret tls site-tls --cert ${cert} --key ${key} --dry-run=client -o json`);
  await deployment.kubectl('apply -f -', secret);
  return new X509Certificate(await readFile(cert)).fingerprint256;
}

async function fingerprintOf(pod) {
  const socket = connect({ host: pod.status.podIP, port: 3800, rejectUnauthorized: false });
  await once(socket, 'secureConnect');
  const { fingerprint256 } = socket.getPeerCertificate();
  socket.end();
  return fingerprint256;
}

describe('Kubernetes', { concurrency: true }, () => {
  test('a folder loses nothing in rolling updates, a scale-down and an eviction', async (t) => {
    const site = new Deployment('folder');
    await site.apply('kubernetes.yaml');
    await assertStatusIsOnItsOwnPort(site);
    await assertNothingIsLost(t, site, new Load(site.origin).visits().slowDownloads());
  });

  test('nor does a Node application with no shutdown code', async (t) => {
    const app = new Deployment('node');
    await app.apply('kubernetes-node.yaml');
    await assertStatusIsOnItsOwnPort(app);
    assert.equal((await fetch(`${app.origin}/livez`)).status, 404);
    const load = new Load(app.origin).posts().longPosts().webSockets();
    await assertNothingIsLost(t, app, load);
    assert.ok(load.toldToReconnect >= 2 * 4, 'each rolling update closes each WebSocket');
  });

  test('a pod picks up a renewed certificate from its mounted secret', async () => {
    const site = new Deployment('tls');
    await site.apply('kubernetes.yaml', ([{ spec }]) => (spec.replicas = 1));
    const first = await renew(site);
    await site.kubectl(`patch deployment lastcall --patch-file ${RECIPES}/kubernetes-tls.patch.yaml`);
    await site.settle();
    const [pod] = site.pods;
    assert.equal(await fingerprintOf(pod), first);

    const second = await renew(site);
    await eventually(async () => assert.equal(await fingerprintOf(pod), second));
    await site.settle();
    assert.deepEqual(site.pods[0].status.containerStatuses, pod.status.containerStatuses);
  });
});

import { execFile } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';

const PATIENCE_MS = 120_000;

/** Runs a program, and gives its output. It throws unless the exit code is 0. */
export async function run(program, args, input) {
  const running = promisify(execFile)(program, args, { timeout: PATIENCE_MS });
  running.child.stdin.end(input);
  return (await running).stdout.trim();
}

/** Repeats `check` until it stops throwing. */
export async function eventually(check, pauseMs = 250) {
  const giveUp = Date.now() + PATIENCE_MS;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > giveUp) throw error;
      await sleep(pauseMs);
    }
  }
}

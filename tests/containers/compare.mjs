// Counts what six servers lose in the same rolling updates, side by side. docs/deploying.md has the method.

import { Deployment } from './deployment.mjs';
import { Load } from './load.mjs';

const ROLLOUTS = Number(process.env.ROLLOUTS || 3);
const SERVERS = [
  { name: 'Node, no shutdown code', image: 'my-app:1', command: ['node', 'app.js'] },
  { name: 'Node, `server.close`', image: 'my-app:1', command: ['node', 'graceful.js'] },
  { name: 'Go, `Server.Shutdown`', image: 'my-go:1', command: ['/server'] },
];

async function deploy({ name, image, command, fronted }, index) {
  const deployment = new Deployment(`server-${index}`);
  await deployment.apply('kubernetes-node.yaml', ([{ spec }]) => {
    const [container] = spec.template.spec.containers;
    container.image = image;
    // So that all of the pods fit on two cores.
    container.resources.requests.cpu = '10m';
    if (fronted) {
      container.args = image === 'my-go:1' ? ['run', '--', ...command] : command;
    } else {
      container.command = command;
      container.readinessProbe.httpGet = container.livenessProbe.httpGet = { path: '/', port: 'http' };
    }
  });
  return { name: fronted ? `${name}, behind \`lastcall run\`` : name, deployment };
}

const contenders = [false, true].flatMap((fronted) => SERVERS.map((server) => ({ ...server, fronted })));
const rows = await Promise.all(contenders.map(deploy));
for (const row of rows) row.load = new Load(row.deployment.origin).posts().longPosts();
for (let i = 0; i < ROLLOUTS; i++) await Promise.all(rows.map((row) => row.deployment.roll()));
await Promise.all(rows.map((row) => row.load.stop()));

console.log('| Server | Lost | Refused | Answered | Pods that exited 0 |\n|---|---|---|---|---|');
for (const { name, load, deployment: { exits } } of rows) {
  const counts = [load.lost.length, load.refused.length, load.answered].map((n) => n.toLocaleString('en'));
  console.log(`| ${name} | ${counts.join(' | ')} | ${exits.filter((exit) => exit.code === 0).length} of ${exits.length} |`);
}

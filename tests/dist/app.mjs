// Answers with its pid. It holds a request for /held until it gets SIGUSR2.

import { createServer } from 'node:http';

createServer((req, res) => {
  const answer = () => res.end(`${process.pid}`);
  if (req.url !== '/held') return answer();
  process.once('SIGUSR2', answer);
  console.error('holding a request');
}).listen(process.env.PORT, '127.0.0.1');

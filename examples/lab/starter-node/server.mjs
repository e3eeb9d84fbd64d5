// Your server. Start at docs/lab/1-answer.md, and run `make lab-check` to see how far you are.

import { createServer } from "node:net";

// The number in the environment variable `name`, or `fallback` if it is not set.
const setting = (name, fallback) => Number(process.env[name] ?? fallback);

const server = createServer((socket) => {
  // Stage 1: read this client's request from `socket`, and answer it.
});

server.listen(setting("PORT", 3800), "127.0.0.1", () => {
  console.log(`listening on http://127.0.0.1:${server.address().port}`);
});

// app.js with the usual recipe: wait for the endpoint to be removed, close, and give up in time.
// The times are those of kubernetes-node.yaml.

const server = require('./app.js');

process.once('SIGTERM', () => {
  setTimeout(() => server.close(() => process.exit(0)), 6000);
  setTimeout(() => process.exit(1), 25000);
});

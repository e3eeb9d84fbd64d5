// Lesson 11's program for Node. It takes the same ways as src/bin/lesson11.rs:
//
//     node examples/lessons/node/lesson11.cjs jobs

const asJob = (job) => Promise.resolve().then(job);
const asMessage = (job) => setImmediate(job);

function puzzle(later) {
  console.log('A');
  setTimeout(() => {
    console.log('B');
    later(() => console.log('C'));
  }, 0);
  setTimeout(() => console.log('D'), 0);
  setImmediate(() => console.log('E'));
  later(() => {
    console.log('F');
    later(() => console.log('G'));
  });
  console.log('H');
}

// Starts work that never ends, and a timer that ends the program if it gets to run.
function chain(later) {
  console.log('the chain begins');
  setTimeout(() => {
    console.log('the timer fired');
    process.exit();
  }, 10);
  const link = () => { later(link); };
  link();
}

const ways = new Map([
  ['jobs', () => puzzle(asJob)],
  ['messages', () => puzzle(asMessage)],
  ['job-chain', () => chain(asJob)],
  ['message-chain', () => chain(asMessage)],
]);
const way = ways.get(process.argv[2]?.toLowerCase());
if (way) {
  // From a callback, as Node does not fix the order of a timer and an immediate set at the top level.
  setTimeout(way, 0);
} else {
  console.error(`give one of these ways as the argument: ${[...ways.keys()].join(', ')}`);
  process.exitCode = 2;
}

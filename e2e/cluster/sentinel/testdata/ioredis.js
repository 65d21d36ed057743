// Usage: node -e SCRIPT NAME SENTINEL...
// Appends 0, 1, 2... to the list "ioredis", and prints each
// number that is acknowledged.
const { setTimeout: sleep } = require("node:timers/promises");
const Redis = require("ioredis");

const [name, ...addresses] = process.argv.slice(1);
const sentinels = addresses.map((address) => ({ host: address.split(":")[0], port: Number(address.split(":")[1]) }));
// Without the detector and a timeout, ioredis waits for a frozen node for ever.
const client = new Redis({ name, sentinels, failoverDetector: true, sentinelCommandTimeout: 500 });
client.on("error", () => {});

(async () => {
  for (let n = 0; ; n++) {
    await client.rpush("ioredis", n).then(() => console.log(String(n)), () => {});
    await sleep(5);
  }
})();

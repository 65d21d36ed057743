// Usage: node ioredis.js write|read HOST PORT NAME COUNT
const assert = require("node:assert/strict");
const { Cluster } = require("ioredis");

const [step, host, port, name, count] = process.argv.slice(2);
const cluster = new Cluster([{ host, port: Number(port) }]);
const numbers = Array.from({ length: Number(count) }, (_, i) => String(i));

async function write() {
  await Promise.all(numbers.map((i) => cluster.set(`${name}:${i}`, i)));
  const replies = await cluster.multi().set(name, 1).incr(name).exec();
  assert.deepEqual(replies, [[null, "OK"], [null, 2]]);

  const scanned = [];
  for (const master of cluster.nodes("master")) {
    for await (const keys of master.scanStream({ match: `${name}:*` })) {
      scanned.push(...keys);
    }
  }
  assert.equal(new Set(scanned).size, numbers.length);
}

async function read() {
  assert.deepEqual(await Promise.all(numbers.map((i) => cluster.get(`${name}:${i}`))), numbers);
}

({ write, read })[step]().finally(() => cluster.disconnect());

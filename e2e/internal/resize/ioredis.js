// Usage: node -e SCRIPT HOST PORT WRITERS PACE_MS LAST_WRITES
// Does what goredis.go does. Prints a line once it is connected, finishes when
// its input ends, and then prints a traffic.Felt as JSON.
const { setTimeout: sleep } = require("node:timers/promises");
const { Cluster } = require("ioredis");

const [host, ...numbers] = process.argv.slice(1);
const [port, writers, pace, lastWrites] = numbers.map(Number);
// By default a busy machine's pause of a second, as the client connects, counts as an error.
const cluster = new Cluster([{ host, port }], { slotsRefreshTimeout: 30_000 });
const felt = { Writes: 0, Errors: 0, Lost: 0, LongestWait: 0, FirstError: "" };
const acked = [];
let finishing = false;

function failed(error) {
  felt.Errors++;
  felt.FirstError ||= String(error);
}

async function write(writer) {
  for (let n = 0, left = lastWrites; left > 0; n++) {
    const key = `ioredis:${writer}:${n}`;
    const sent = process.hrtime.bigint();
    await cluster.incr(key).then(() => acked.push(key), failed);
    felt.LongestWait = Math.max(felt.LongestWait, Number(process.hrtime.bigint() - sent));
    if (finishing) left--;
    await sleep(pace);
  }
}

async function main() {
  cluster.on("error", failed);
  process.stdin.on("end", () => (finishing = true)).resume();
  await cluster.ping();
  console.log("connected");
  await Promise.all(Array.from({ length: writers }, (_, writer) => write(writer)));
  const values = await Promise.all(acked.map((key) => cluster.get(key)));
  felt.Writes = acked.length;
  felt.Lost = values.filter((value) => value !== "1").length;
  console.log(JSON.stringify(felt));
}

main().finally(() => cluster.disconnect());

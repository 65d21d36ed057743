// Usage: node -e SOURCE HOST PORT JOBS JSON
// Works a few jobs, so that the server has BullMQ's scripts. When its input ends, it
// adds and works JOBS more, and prints their faults.
const { Queue, Worker } = require("bullmq");

const [host, port, jobs, json] = process.argv.slice(1);
const concurrency = 25;
const options = { connection: { host, port: Number(port) }, prefix: "{bench}" };
const data = JSON.parse(json);
const report = { Faults: [] };

const queue = new Queue("orders", { ...options, defaultJobOptions: { removeOnComplete: 100 } });
const worker = new Worker("orders", async (job) => job.data.lines.length, { ...options, concurrency });
for (const each of [queue, worker]) each.on("error", (error) => report.Faults.push(error.message));

async function work(count) {
  let unadded = count;
  let unfinished = count;
  const finished = new Promise((resolve) => worker.on("completed", () => --unfinished === 0 && resolve()));
  const produce = async () => {
    while (unadded-- > 0) await queue.add("invoice", data);
  };
  await Promise.all([finished, ...Array.from({ length: concurrency }, produce)]);
}

async function main() {
  await work(100);
  console.log("working");
  await new Promise((resolve) => process.stdin.on("end", resolve).resume());
  await work(Number(jobs));
  console.log(JSON.stringify(report));
}

main();

// Usage: node -e SOURCE PREFIX HOST:PORT...
// Adds and works jobs until its input ends. Then it waits for the last, reads all
// of them back, and prints a bullMQReport.
const { setTimeout: sleep } = require("node:timers/promises");
const { isDeepStrictEqual } = require("node:util");
const { FlowProducer, Queue, QueueEvents, Worker } = require("bullmq");
const { Cluster } = require("ioredis");

const [prefix, ...addrs] = process.argv.slice(1);
const delay = 150;
const failures = 2;
const maxOpenJobs = 60;
const patience = 20_000;

const report = { Checked: {}, Faults: [] };
const added = []; // each job that the cluster has acknowledged, and what it must return
const announced = new Set(); // the ids in "completed" events
let finishing = false;

// A lost connection, a redirection and a cluster that is down belong to a failover.
// So does a lost job lock, after which BullMQ runs the job again.
function note(error) {
  if (error.name === "ReplyError" && !/^(CLUSTERDOWN|MOVED|UNBLOCKED|EXECABORT)/.test(error.message)) {
    report.Faults.push(error.message);
  }
}

function options(more) {
  const seeds = addrs.map((addr) => `redis://${addr}`);
  const connection = new Cluster(seeds, { redisOptions: { maxRetriesPerRequest: null } }).on("error", note);
  return { connection, prefix, ...more };
}

const queues = { orders: new Queue("orders", options()), parts: new Queue("parts", options()) };
const flows = new FlowProducer(options());
const events = Object.keys(queues).map((name) => new QueueEvents(name, options({ lastEventId: "0", blockingTimeout: 1000 })));
// The short times bring back, within the test, a job whose worker never got the reply.
const brisk = { concurrency: 4, lockDuration: 2000, stalledInterval: 1000, maxStalledCount: 100, drainDelay: 1, runRetryDelay: 100 };
const workers = ["orders", "orders", "parts"].map((name) => new Worker(name, work, options(brisk)));

async function work(job) {
  if (job.name === "delayed" && Date.now() < job.timestamp + delay) {
    report.Faults.push(`${job.id} ran early`);
  }
  if (job.name === "flaky" && job.attemptsMade < failures) {
    throw new Error("not yet");
  }
  if (job.name === "flow") {
    const parts = await insist(() => job.getChildrenValues());
    return Object.values(parts).reduce((sum, part) => sum + part.price, 0);
  }
  return job.data;
}

// Every job has an id of its own, so adding it again does nothing.
async function insist(request) {
  for (;;) {
    try {
      return await request();
    } catch (error) {
      note(error);
      await sleep(50);
    }
  }
}

async function addJob(name, round, opts) {
  const jobId = `${name}-${round}`;
  const data = { round, text: 'żółć "🐟"\n', total: 1700000000000.25, lines: [] };
  await insist(() => queues.orders.add(name, data, { jobId, ...opts }));
  added.push({ queue: "orders", name, jobId, result: data });
}

async function addFlow(round) {
  const jobId = `flow-${round}`;
  const children = [round, 1000].map((price, i) => (
    { name: "part", queueName: "parts", data: { price }, opts: { jobId: `part-${round}-${i}`, delay: i * delay } }
  ));
  // FlowProducer.add does not report every failure of its transaction.
  await insist(async () => {
    await flows.add({ name: "flow", queueName: "orders", opts: { jobId }, children });
    if (!(await queues.orders.getJob(jobId))) throw new Error("the flow was not added");
  });
  added.push({ queue: "orders", name: "flow", jobId, result: round + 1000 });
  added.push(...children.map((part) => ({ queue: "parts", name: "part", jobId: part.opts.jobId, result: part.data })));
}

async function produce() {
  for (let round = 0; !finishing; round++) {
    await Promise.all([
      addJob("plain", round),
      addJob("urgent", round, { priority: 1 + (round % 5) }),
      addJob("delayed", round, { delay }),
      addJob("flaky", round, { attempts: failures + 1, backoff: { type: "exponential", delay: 20 } }),
      addFlow(round),
    ]);
    do await sleep(10);
    while (added.length - announced.size > maxOpenJobs && !finishing);
  }
}

async function check({ queue, name, jobId, result }) {
  const job = await queues[queue].getJob(jobId);
  const state = await job?.getState();
  if (state !== "completed" || !announced.has(jobId)) {
    report.Faults.push(`${jobId} is ${state ?? "lost"}, and ${announced.has(jobId) ? "has" : "lacks"} its event`);
  } else if (!isDeepStrictEqual(job.returnvalue, result)) {
    report.Faults.push(`${jobId} returned ${JSON.stringify(job.returnvalue)}`);
  } else if (name === "flaky" && job.attemptsMade !== failures + 1) {
    report.Faults.push(`${jobId} took ${job.attemptsMade} attempts`);
  }
  report.Checked[name] = (report.Checked[name] ?? 0) + 1;
}

async function main() {
  const all = [...Object.values(queues), flows, ...events, ...workers];
  for (const each of all) each.on("error", note);
  for (const each of events) each.on("completed", ({ jobId }) => announced.add(jobId));
  process.stdin.on("end", () => (finishing = true)).resume();
  await Promise.all(all.map((each) => each.waitUntilReady()));
  console.log("working");
  await produce();
  for (const deadline = Date.now() + patience; announced.size < added.length && Date.now() < deadline; ) await sleep(10);
  await Promise.all(added.map(check));
  console.log(JSON.stringify(report));
}

main();

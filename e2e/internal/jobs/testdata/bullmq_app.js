// BullMQ with its default prefix, which is no hash tag. With the argument "worker" it works the jobs.
const { deepStrictEqual } = require("node:assert");
const { appendFileSync } = require("node:fs");
const { createInterface } = require("node:readline");
const { setTimeout: sleep } = require("node:timers/promises");
const { FlowProducer, Queue, Worker } = require("bullmq");

const patience = 30_000;
const url = new URL(process.env.REDIS_URL);
const options = { connection: { host: url.hostname, port: Number(url.port), db: Number(url.pathname.slice(1)) } };

const record = (event, job, detail = "") => appendFileSync(process.env.LEDGER, `${event} ${job} ${detail}\n`);
const payload = (job) => ({ job, text: 'żółć "🐟"\r\n' });

async function work(job) {
  if (job.name === "flaky" && job.attemptsMade === 0) throw new Error("not yet");
  const data = job.name === "flow" ? Object.values(await job.getChildrenValues())[0] : job.data;
  if (job.name !== "part") record("finished", data.job);
  return data;
}

async function produce() {
  const orders = new Queue("orders", options).on("error", console.error);
  const flows = new FlowProducer(options).on("error", console.error);

  async function add(job) {
    const [data, jobId] = [payload(job), `job-${job}`];
    const kinds = [
      () => orders.add("plain", data, { jobId }),
      () => orders.add("urgent", data, { jobId, priority: 1 }),
      () => orders.add("delayed", data, { jobId, delay: 100 }),
      () => orders.add("flaky", data, { jobId, attempts: 2 }),
      async () => {
        await flows.add({ name: "flow", queueName: "orders", opts: { jobId }, children: [{ name: "part", queueName: "parts", data }] });
        // FlowProducer.add does not report every failure of its transaction.
        if (!(await orders.getJob(jobId))) throw new Error("the flow was not added");
      },
    ];
    await kinds[job % kinds.length]();
  }

  async function check(job) {
    const jobId = `job-${job}`;
    for (const deadline = Date.now() + patience; (await orders.getJobState(jobId)) !== "completed" && Date.now() < deadline; ) await sleep(5);
    deepStrictEqual((await orders.getJob(jobId))?.returnvalue, payload(job));
  }

  const actions = { add: [add, "acknowledged", "refused"], check: [check, "confirmed", "fault"] };
  for await (const line of createInterface({ input: process.stdin })) {
    const [name, job] = line.split(" ");
    const [action, success, failure] = actions[name];
    await action(Number(job)).then(() => record(success, job), (error) => record(failure, job, JSON.stringify(error.message)));
  }
}

if (process.argv[2] === "worker") {
  for (const name of ["orders", "parts"]) new Worker(name, work, options).on("error", console.error);
} else {
  produce();
}

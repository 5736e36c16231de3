// @ts-check
// Work for the model, of any kind: asking for it, waiting in the queue, following it and stopping it.

import { call, queued } from "./server.js";
import { set, state } from "./store.js";

/**
 * Holds the page as running while `work` goes on, so that nothing else starts. Does nothing if something has.
 * @param {(job: import("./types.js").Job) => Promise<unknown>} work
 */
export async function exclusively(work) {
  if (state.running) return;
  const job = { abort: new AbortController(), status: { text: "Starting…" } };
  set({ running: job });
  try {
    await work(job);
  } finally {
    set({ running: null });
  }
}

/**
 * Has the server check a task, and asks the user first if it needs a download. Resolves to whether it may go ahead.
 * @type {(job: import("./types.js").Job, task: object, route?: string) => Promise<boolean>}
 */
export async function submit(job, task, route = "start") {
  let started = await call(route, task);
  if (started.confirm) {
    const agreed = await new Promise((answer) => set({ dialog: { kind: "confirm", ...started, answer } }));
    if (!agreed) return false;
    started = await call(route, { ...task, confirmed: true });
  }
  job.id = started.job;
  return !job.abort.signal.aborted;
}

/**
 * Gives each update of a submitted job to `onUpdate`.
 * @type {(job: import("./types.js").Job, onUpdate: (update: any) => void) => Promise<void>}
 */
export async function listen(job, onUpdate) {
  for await (const update of queued(job.id, job.abort.signal)) {
    if ("rank" in update) {
      const place = update.rank ? `number ${update.rank + 1}` : "next";
      job.status = { text: `Waiting: ${place} in the queue` };
    } else {
      [job.began, job.status] = [true, update.status];
      onUpdate(update);
    }
    set();
  }
}

/** A job that has begun is asked to stop, so that its last update still arrives. */
export async function stop() {
  const job = state.running;
  if (!job?.began) job?.abort.abort();
  if (job?.id) await call("stop", { job: job.id });
}

// Estimates and remedies. They cost a simulation, so they are asked for by hand and kept with their time.

import { get, jobPath } from "./api.js";
import { $, duration, el, link, muted, problem, say } from "./dom.js";

const PATIENCE = 600;
const estimates = new Map();
const diagnoses = new Map();
let estimating = false;
let failure = "";

const announce = () => dispatchEvent(new Event("answer"));
const clock = (time) => new Date(time).toLocaleTimeString([], { timeStyle: "short" });

$("#estimate").addEventListener("click", async ({ target }) => {
  if (estimating) return;
  [estimating, failure] = [true, ""];
  say(target, "Simulating …");
  try {
    const found = await get("estimates", PATIENCE);
    for (const [uid, estimate] of Object.entries(found)) estimates.set(uid, estimate);
    say(target, `Estimated at ${clock(Date.now())} · Again`);
  } catch (error) {
    failure = `No estimates: ${error.message}`;
    say(target, "Estimate start times");
  }
  estimating = false;
  announce();
});

async function diagnose(job) {
  if (diagnoses.get(job.uid)?.busy) return;
  diagnoses.set(job.uid, { busy: true });
  announce();
  try {
    const found = await get(`${jobPath(job)}/why`, PATIENCE);
    diagnoses.set(job.uid, { ...found, time: Date.now() });
    if (found.estimate) estimates.set(job.uid, found.estimate);
  } catch (error) {
    diagnoses.set(job.uid, { note: error.message, time: Date.now() });
  }
  announce();
}

export const estimateFailure = () => failure && problem(failure);

export function startOf(job, inFull = false) {
  const estimate = estimates.get(job.uid);
  if (!estimate) return muted("–");
  if (estimate.time) {
    const left = (Date.parse(estimate.time) - Date.now()) / 1000;
    return left > 0 ? `in ${duration(left)}` : `due at ${clock(estimate.time)}`;
  }
  const [word, why] = [estimate.unknown === "Never" ? "never" : "unknown", estimate.message];
  return [word, muted(`: ${inFull ? why : why.split(". ")[0]}`)];
}

export function placeOf(job) {
  const place = diagnoses.get(job.uid)?.place;
  return place && `It is number ${place.position} of ${place.waiting} waiting in its queue.`;
}

export function remediesOf(job) {
  const { busy, time, remedies = [], note } = diagnoses.get(job.uid) ?? {};
  const text = busy ? "Simulating …" : time ? `Checked at ${clock(time)} · Again` : "Find a remedy";
  const line = (remedy, index) => el("div", {}, index > 0 && muted("or "), remedy);
  return [
    el("div", {}, remedies.map(line), note && muted(note)),
    link(`remedy ${job.uid}`, () => diagnose(job), text),
  ];
}

// The drawer with one job or one node.

import { placeOf, remediesOf, startOf } from "./answers.js";
import { get, jobPath } from "./api.js";
import { queueLabel } from "./colours.js";
import { $, age, badge, counted, duration, el, fill, link, listing, muted, problem, say } from "./dom.js";

const [dialog, content] = [$("#details"), $("#details .content")];
let subject = null;
let opener = null;

export const openNode = (name) => open(`Node ${name}`, `nodes/${encodeURIComponent(name)}`, nodeView);

export function jobLink(job) {
  const show = () => open(`${job.kind} ${job.namespace}/${job.name}`, jobPath(job), jobView);
  return link(jobPath(job), show, muted(`${job.namespace}/`), job.name);
}

function open(title, path, view) {
  subject = { path, view };
  say($("#details-title"), title);
  content.replaceChildren();
  if (!dialog.open) {
    opener = document.activeElement.dataset.key;
    dialog.showModal();
  }
  $("#close").focus();
  refreshDetails();
}

export async function refreshDetails() {
  if (!dialog.open) return;
  const asked = subject;
  const shown = await get(asked.path).then(asked.view, (error) => problem(error.message));
  if (asked === subject) fill(content, shown);
}

$("#close").addEventListener("click", () => dialog.close());
// The browser returns the focus to the control that opened it, unless a refresh has replaced that.
dialog.addEventListener("close", () => opener && $(`main [data-key="${CSS.escape(opener)}"]`)?.focus());

export const reasonOf = (job) => [job.reason && badge(job.reason), job.message];
const part = (title, ...children) => el("div", {}, el("h3", {}, title), children);

function jobView(job) {
  const pods = [
    ["Pod", "prose", (pod) => pod.name],
    ["Phase", "short", (pod) => badge(pod.phase)],
    ["Node", "", (pod) => pod.node && link(`node of ${pod.name}`, () => openNode(pod.node), pod.node)],
    ["GPUs", "number", (pod) => pod.gpus],
    ["Restarts", "number", (pod) => pod.restarts],
  ];
  const timers = [
    ["Action", "short", (timer) => timer.action],
    ["Cause", "prose", (timer) => timer.cause],
    ["Due in", "number", (timer) => duration((Date.parse(timer.due) - Date.now()) / 1000)],
  ];
  const evictions = [
    ["Pods", "prose", (row) => [row.pods, row.protected && [" ", badge("Protected", "good")]]],
    ["Evictions", "number", (row) => row.evictions],
    ["Limit", "number", (row) => row.limit ?? "none"],
  ];
  const facts = muted(` · ${counted(job.gpus, "GPU")} · created ${age(job.created)} ago`);
  return [
    el("p", {}, badge(job.phase), queueLabel(job.queue), facts),
    job.problems.map(problem),
    job.message && part("Reason", reasonOf(job), " ", job.waiting && placeOf(job)),
    job.waiting && [part("Starts", startOf(job, true)), part("Remedy", remediesOf(job))],
    part("Timers", listing(timers, { rows: job.timers }, "No action is delayed.")),
    part("Evictions", listing(evictions, { rows: job.evictions }, "No pod has been evicted.")),
    part("Pods", listing(pods, { rows: job.pods, count: job.podCount }, "It has no pods.")),
  ];
}

function nodeView(node) {
  const columns = [
    ["Pod", "prose", (pod) => (pod.job ? pod.name : `${pod.namespace}/${pod.name}`)],
    ["Job", "prose", (pod) => pod.job && jobLink(pod.job)],
    ["Queue", "short", (pod) => queueLabel(pod.queue)],
    ["Phase", "short", (pod) => badge(pod.phase)],
    ["GPUs", "number", (pod) => pod.gpus],
  ];
  return [
    el("p", {}, node.trouble && badge(node.trouble, "bad"), counted(node.gpus, "GPU")),
    listing(columns, { rows: node.pods, count: node.podCount, problems: node.problems }, "It has no pods."),
  ];
}

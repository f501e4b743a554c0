// The totals, and the panels that are plain tables.

import { estimateFailure, remediesOf, startOf } from "./answers.js";
import { queueLabel } from "./colours.js";
import { jobLink, reasonOf } from "./details.js";
import { $, age, badge, counted, el, fill, listing, muted, note, number } from "./dom.js";
import { heldOn } from "./paint.js";

const sum = (nodes, amount) => nodes.reduce((total, node) => total + amount(node), 0);

export function showTotals(nodes, { map, demand }) {
  const [all, held] = [sum(nodes, (node) => node.gpus), sum(nodes, heldOn)];
  const usable = nodes.filter((node) => !node.trouble);
  const free = sum(usable, (node) => Math.max(0, node.gpus - heldOn(node)));
  const empty = usable.filter((node) => !node.held.length).length;
  const mapped = map.podsKnown && all > 0;
  const totals = [
    ["GPUs allocated", mapped, `${Math.floor((100 * held) / all)}%`, `${number(held)} of ${number(all)}`],
    ["GPUs free", mapped, number(free), counted(empty, "empty node")],
    ["GPU nodes", all > 0, number(nodes.length), `${number(nodes.length - usable.length)} unavailable`],
    ["Jobs running", demand.known, number(demand.running), ""],
    ["Jobs waiting", demand.known, number(demand.waiting), `for ${counted(demand.gpus, "GPU")}`],
  ];
  const card = ([title, known, figure, detail]) =>
    el("div", {}, el("dt", {}, title), el("dd", {}, el("b", {}, known ? figure : "–"), " ", known && detail));
  fill($("#totals"), totals.map(card));
}

const JOB = [
  ["Job", "short", jobLink],
  ["Queue", "short", (job) => queueLabel(job.queue)],
  ["GPUs", "number", (job) => job.gpus],
  ["Age", "number", (job) => age(job.created)],
];

export function showJobs({ waiting, jobs }) {
  const why = [["Reason", "prose", reasonOf], ["Starts", "", startOf], ["Remedy", "", remediesOf]];
  const state = [
    ["Pods running", "number", (job) => job.running],
    ["Phase", "short", (job) => badge(job.phase)],
  ];
  const none = $("#find").value ? "None matches." : "None.";
  fill($("#waiting .content"), estimateFailure(), listing([...JOB, ...why], waiting, none));
  fill($("#jobs .content"), listing([...JOB, ...state], jobs, none));
}

export function showMigrations(panel) {
  const story = (move) => muted([move.name, move.message].filter(Boolean).join(": "));
  const columns = [
    ["Pod", "prose", (move) => [move.pod, el("div", {}, story(move))]],
    ["To", "short", (move) => move.target],
    ["Age", "number", (move) => age(move.created)],
    ["Phase", "short", (move) => badge(move.phase)],
  ];
  fill($("#migrations .content"), listing(columns, panel, "None."));
}

const TONES = { would_start: "good", would_not_start: "warn", would_evict: "bad" };
const inWords = (kind) => kind.replaceAll("_", " ");

export function showShadow(panel) {
  const columns = [
    ["Shadow", "short", (row) => badge(inWords(row.kind), TONES[row.kind])],
    ["Name", "short", (row) => [muted(`${row.namespace}/`), row.name]],
    ["Queue", "short", (row) => queueLabel(row.queue)],
    ["For", "number", (row) => row.since && age(Date.parse(row.since) / 1000)],
    ["Detail", "prose", (row) => row.detail],
  ];
  const totals = Object.entries(panel.totals ?? {}).map(([kind, n]) => `${inWords(kind)}: ${number(n)}`);
  const summary = totals.length > 0 && note(`Since it started, ${totals.join(" · ")}`);
  fill($("#shadow .content"), summary, listing(columns, panel, "It agrees with the live scheduler."));
}

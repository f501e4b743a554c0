// Keeps the page current, and says when it is not.

import { get } from "./api.js";
import { refreshDetails } from "./details.js";
import { $, say } from "./dom.js";
import { showMap } from "./map.js";
import { showQueues } from "./queues.js";
import { showJobs, showMigrations, showShadow, showTotals } from "./tables.js";

const EVERY = 2000;
let latest = null;
let liveAt = null;

async function refresh() {
  const find = $("#find").value;
  let overview;
  try {
    overview = await get(`overview?${new URLSearchParams({ find })}`);
  } catch {
    return showConnection("The connection to pumice dashboard is lost.");
  }
  if (find !== $("#find").value) return;
  latest = overview;
  showConnection(latest.outage && `The connection to the API server is lost: ${latest.outage}`);
  say($("#cluster"), latest.cluster);
  $("#shadow").hidden = !latest.shadow;
  showQueues(latest.queues); // First, since it hands out the colours.
  showTotals(showMap(latest.map), latest);
  showJobs(latest);
  showMigrations(latest.migrations);
  await refreshDetails();
}

async function refreshShadow() {
  if (latest?.shadow) await get("shadow").then(showShadow, () => {}); // `refresh` tells of a lost connection.
}

function showConnection(trouble) {
  if (!trouble) liveAt = new Date();
  const since = liveAt ? ` This is the cluster as of ${liveAt.toLocaleTimeString()}.` : "";
  say($("#lost"), trouble && `${trouble.replace(/\.?$/, ".")}${since} Trying again.`);
  say($("#state"), trouble ? "Not live" : "Live");
  document.body.classList.toggle("lost", Boolean(trouble));
}

async function keep(work) {
  try {
    if (!document.hidden) await work();
  } finally {
    setTimeout(keep, EVERY, work);
  }
}

$("#find").addEventListener("input", refresh);
addEventListener("answer", () => {
  if (latest) showJobs(latest);
  refreshDetails();
});
await keep(refresh);
keep(refreshShadow);

// Polls the host for its report while the page is visible, and shows it.

import { showAttention } from "./attention.js";
import { openNames, showReactors } from "./list.js";
import { logIn, request } from "./request.js";
import { byId, count, formatDuration, formatNumber, joined, setBadge, setText } from "./text.js";

const interval = 2000;
let lastUpdate, hasAskedForLogin = false;

function showStatus(status, tone, staleNotice = "") {
  setBadge(byId("status"), status, tone);
  document.title = joined(status !== "ok" && status, "rita-host");
  setText(byId("staleText"), staleNotice);
  byId("stale").hidden = !staleNotice;
  byId("login").hidden = status !== "logged out";
  document.body.classList.toggle("stale", Boolean(staleNotice));
}

function show(report) {
  const reactors = [...report.reactors, ...(report.unconfigured ?? [])].sort((a, b) => (a.name > b.name) - (a.name < b.name));
  const urgent = showAttention(report, reactors);
  const unread = reactors.filter(({ verdict }) => verdict.state === "unknown" && !verdict.attention).length;
  if (["starting", "draining"].includes(report.status)) showStatus(report.status);
  else if (urgent > 0) showStatus(`${formatNumber(urgent)} ${urgent === 1 ? "needs" : "need"} attention`, document.querySelector("#items [data-tone=bad]") ? "bad" : "warn");
  else showStatus(unread > 0 ? "loading" : report.status);
  const up = (Date.parse(report.time) - Date.parse(report.started)) / 1000;
  setText(byId("about"), joined(report.host, report.version, `up ${formatDuration(up)}`));
  setText(byId("summary"), summarize(report, urgent, unread));
  setText(byId("total"), formatNumber(reactors.length));
  showReactors(report, reactors);
}

function summarize({ reactors, status, connected }, urgent, unread) {
  if (reactors.length === 0) return status === "starting" ? "" : "No reactors yet. Add a [[reactor]] to host.toml, and it appears here.";
  if (unread > 0 && connected) return `Still reading ${count(unread, "reactor")} from the server.`;
  return urgent === 0 && status === "ok" ? "Nothing needs attention." : "";
}

function showStale(status, cause) {
  showStatus(status, "bad", cause + (lastUpdate ? ` This page is from ${lastUpdate.toLocaleTimeString()}.` : ""));
}

async function update() {
  let report;
  try {
    let response = await request("report.json", ["", ...openNames()].map((name) => ["open", name]));
    if (response.status === 401) {
      showStale("logged out", "The token has changed. Log in with the new one as the password.");
      if (hasAskedForLogin) return;
      hasAskedForLogin = true;
      response = await logIn();
      if (response.status === 401) return;
    }
    if (!response.ok) return showStale("unreachable", `The host answers with status ${response.status}.`);
    report = await response.json();
  } catch {
    return showStale("unreachable", "The host does not answer.");
  }
  [lastUpdate, hasAskedForLogin] = [new Date(), false];
  show(report);
}

byId("login").addEventListener("click", () => logIn().catch(reportError));

const nextEvent = (target, name) => new Promise((resolve) => target.addEventListener(name, resolve, { once: true }));

for (;;) {
  await Promise.all([update().catch(reportError), new Promise((resolve) => setTimeout(resolve, interval))]);
  while (document.hidden) await nextEvent(document, "visibilitychange");
}

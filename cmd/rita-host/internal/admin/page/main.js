// Asks the host for its report while the page is in view, and shows it.

import { fillCard } from "./card.js";
import { count, joined, list, put, putNotes, putWord, span, toneOf } from "./text.js";

const interval = 2000;
const patience = 8000;
// Not relative to the page's own URL: fetch refuses one that has a password in it.
const source = new URL("page/report.json", location.origin + location.pathname);

const byId = (id) => document.getElementById(id);
let lastHeard;

function showStatus(word, alerts) {
  putWord(byId("status"), word);
  putNotes(byId("alerts"), alerts);
  document.title = joined(word !== "ok" && word, "rita-host");
  document.body.classList.toggle("stale", word === "unreachable");
}

function show(report) {
  const ofHost = report.problems.filter((problem) => !problem.reactor);
  showStatus(report.status, ofHost.map((problem) => ({ tone: toneOf(problem.kind), text: problem.reason })));
  const up = (Date.parse(report.time) - Date.parse(report.started)) / 1000;
  put(byId("about"), joined(report.host, report.version, `up ${span(up)}`));
  put(byId("summary"), summarize(report));
  list(byId("reactors"), "card", report.reactors, (reactor) => reactor.name, (card, reactor) => fillCard(card, reactor, report));
}

function summarize({ reactors, status }) {
  if (reactors.length === 0) return status === "starting" ? "" : "No reactors yet. Add a [[reactor]] to host.toml, and it shows here.";
  const ailing = reactors.filter((reactor) => reactor.problems?.some((problem) => problem.kind !== "starting"));
  const letters = reactors.reduce((sum, reactor) => sum + reactor.letter_count, 0); // NaN if one is unknown
  return joined(
    count(reactors.length, "reactor"),
    letters > 0 && count(letters, "dead letter"),
    ailing.length > 0 && `in trouble: ${ailing.map((reactor) => reactor.name).join(", ")}`);
}

function showSilence(cause) {
  const since = lastHeard ? ` What follows is from ${lastHeard.toLocaleTimeString()}.` : "";
  showStatus("unreachable", [{ tone: "bad", text: `${cause}${since} Trying again.` }]);
}

async function update() {
  let report;
  try {
    const response = await fetch(source, { signal: AbortSignal.timeout(patience) });
    if (response.status === 401) return showSilence("The host refuses the token; reload the page to give another.");
    if (!response.ok) return showSilence(`The host answers with status ${response.status}.`);
    report = await response.json();
  } catch {
    return showSilence("The host does not answer.");
  }
  lastHeard = new Date();
  show(report);
}

const event = (target, name) => new Promise((resolve) => target.addEventListener(name, resolve, { once: true }));

for (;;) {
  await Promise.all([update().catch(reportError), new Promise((resolve) => setTimeout(resolve, interval))]);
  while (document.hidden) await event(document, "visibilitychange");
}

// The list of all reactors: a row for each, which opens to a card.

import { createCard, fillCard } from "./card.js";
import { withSample } from "./rate.js";
import { byId, formatNumber, formatRate, keyOf, renderList, setBadge, setText, unknown } from "./text.js";

const step = 100;
let limit = step, report, reactors = [], histories = new Map(), rows = new Map();

export const openNames = () => [...rows.values()].filter((row) => row.root.open).map((row) => row.reactor.name);

export function showReactors(newReport, newReactors) {
  const isFirst = !report;
  [report, reactors] = [newReport, newReactors];
  const time = Date.parse(report.time);
  histories = new Map(reactors.map((reactor) => {
    const failed = reactor.naks + reactor.terms;
    const sample = { time, started: report.started, failed, settled: reactor.acks + failed, backlog: reactor.durable?.backlog };
    return [keyOf(reactor), withSample(histories.get(keyOf(reactor)) ?? [], sample)];
  }));
  render();
  if (isFirst) openLinked();
}

// stateOf is the verdict, or what the reactor does on this host if that says more.
function stateOf({ state, verdict }) {
  return ["starting", "draining"].includes(state) || (verdict.state === "ok" && state === "standby") ? state : verdict.state;
}

const isLinked = (reactor) => location.hash === `#${encodeURIComponent(keyOf(reactor))}`;

function render() {
  const words = byId("filter").value.toLowerCase().split(/\s+/);
  const matching = reactors.filter((reactor) => {
    const text = [reactor.label, reactor.store, reactor.tenant, stateOf(reactor), reactor.description].join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  });
  const shown = matching.filter((reactor, i) => i < limit || isLinked(reactor));
  rows = renderList(byId("reactors"), "reactor", shown, keyOf, fillRow);
  byId("all").hidden = reactors.length === 0;
  byId("noMatch").hidden = matching.length > 0;
  byId("moreReactors").hidden = shown.length === matching.length;
  setText(byId("moreReactors"), `Show more (${formatNumber(matching.length - shown.length)} left)`);
}

function fillRow(row, reactor) {
  const history = histories.get(keyOf(reactor));
  row.reactor = reactor;
  setText(row.name, reactor.label);
  setBadge(row.state, stateOf(reactor));
  setText(row.rate, formatRate(history.at(-1).rate));
  for (const [cell, n] of [[row.backlog, reactor.durable?.backlog], [row.letters, reactor.letter_count]]) {
    setText(cell, n === undefined ? unknown : formatNumber(n));
    cell.classList.toggle("quiet", !n);
  }
  if (!row.root.open) return;
  row.card ??= createCard(row.root);
  fillCard(row.card, reactor, report, history);
}

function openLinked() {
  const reactor = reactors.find(isLinked);
  if (!reactor) return;
  byId("filter").value = "";
  render();
  const row = rows.get(keyOf(reactor));
  row.root.open = true;
  fillRow(row, reactor);
  row.root.scrollIntoView();
}

addEventListener("hashchange", openLinked);
byId("items").addEventListener("click", ({ target }) => target.hash === location.hash && openLinked());
byId("reactors").addEventListener("toggle", render, true);
byId("filter").addEventListener("input", () => {
  limit = step;
  render();
});
byId("moreReactors").addEventListener("click", () => {
  limit += step;
  render();
});

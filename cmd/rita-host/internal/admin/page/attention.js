// The list of what needs an operator, worst first.

import { byId, formatNumber, joined, keyOf, renderList, setBadge, setCommand, setText, toneOf } from "./text.js";

const firstShown = 12, step = 50;
let limit = firstShown, items = [];

const isUrgent = (item) => toneOf(item.verdict.state) === "bad";

// showAttention returns the number of items.
export function showAttention(report, reactors) {
  const ofHost = [
    ...report.problems.filter((problem) => !problem.reactor).map(({ kind, reason }) => ({ state: kind, reason })),
    ...(report.notices ?? []),
  ];
  items = [
    ...ofHost.map((verdict, i) => ({ key: i, label: "this host", verdict })),
    ...reactors
      .filter((reactor) => reactor.verdict.attention && reactor.state !== "starting")
      .sort((a, b) => a.rank - b.rank)
      .map((reactor) => ({ key: keyOf(reactor), link: `#${encodeURIComponent(keyOf(reactor))}`, label: reactor.label, verdict: reactor.verdict })),
  ].sort((a, b) => isUrgent(b) - isUrgent(a));
  render();
  return items.length;
}

function render() {
  const counts = new Map();
  for (const { verdict } of items) counts.set(verdict.state, (counts.get(verdict.state) ?? 0) + 1);
  byId("attention").hidden = items.length === 0;
  setText(byId("tally"), joined(...[...counts].map(([state, n]) => `${formatNumber(n)}\u00a0${state === "dead letters" ? "with dead letters" : state}`)));
  renderList(byId("items"), "item", items.slice(0, limit), (item) => item.key, (parts, { label, link, verdict }) => {
    setBadge(parts.state, verdict.state);
    parts.root.dataset.tone = parts.state.dataset.tone;
    setText(parts.name, label);
    if (link) parts.name.href = link;
    setText(parts.reason, verdict.reason);
    setText(parts.detail, verdict.detail ?? "");
    setCommand(parts.command, verdict.command);
  });
  byId("moreItems").hidden = items.length <= limit;
  setText(byId("moreItems"), `Show more (${formatNumber(Math.max(items.length - limit, 0))} left)`);
}

byId("moreItems").addEventListener("click", () => {
  limit += step;
  render();
});

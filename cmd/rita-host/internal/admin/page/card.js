// The details of one reactor, under its row.

import { DeadLetters, fillFailures } from "./failures.js";
import { plot } from "./plot.js";
import { ago, cloneTemplate, count, formatDuration, formatNumber, formatRate, joined, setNotes, setText, short, toneOf, unknown } from "./text.js";

export function createCard(parent) {
  const card = cloneTemplate("card");
  parent.append(card.root);
  return Object.assign(card, { letters: new DeadLetters(card) });
}

export function fillCard(card, reactor, report, history) {
  const { durable, verdict } = reactor;
  const now = Date.parse(report.time);
  setText(card.description, reactor.description);
  const notes = [
    ...(reactor.problems ?? []).map((problem) => ({ tone: toneOf(problem.kind), text: problem.reason })),
    ...(durable?.notes ?? []).map((text) => ({ tone: "warn", text })),
    ...(reactor.unread && report.connected ? [{ tone: "warn", text: `Some values are missing: ${reactor.unread}` }] : []),
  ];
  if (notes.length === 0 && verdict.attention) notes.push({ tone: toneOf(verdict.state), text: [verdict.reason, verdict.detail].join("\n").trim() });
  setNotes(card.notes, notes);
  fillPlots(card, reactor, history);
  fillFacts(card, reactor, now);

  const failures = reactor.failures ?? [];
  card.failures.hidden = failures.length === 0;
  setText(card.failureCount, formatNumber(failures.length));
  fillFailures(card.failureList, failures, reactor, now);
  card.letters.update(reactor, now);
}

function fillPlots(card, { durable }, history) {
  const { rate, failing } = history.at(-1);
  const scale = ({ peak, seconds }) => (peak > 0 ? `peak ${formatNumber(peak)} in ${formatDuration(seconds)}` : "");
  setText(card.rate, formatRate(rate));
  setText(card.failing, failing > 0 ? `${formatRate(failing)} failing` : "");
  setText(card.rateScale, scale(plot(card.ratePlot, history, "rate", "failing")));
  setText(card.backlog, durable ? formatNumber(durable.backlog) : unknown);
  setText(card.oldest, durable?.oldest_seconds >= 1 ? `oldest ${formatDuration(durable.oldest_seconds)}` : "");
  setText(card.backlogScale, scale(plot(card.backlogPlot, history, "backlog")));
}

function fillFacts(card, reactor, now) {
  const { durable, digest } = reactor;
  setText(card.module, digest ? reactor.module : "none");
  setText(card.digest, short(digest));
  card.digest.title = digest;
  setText(card.changed, digest && reactor.loaded ? `${reactor.swapped ? "changed" : "unchanged since its start"} ${ago(reactor.loaded, now)}` : "");
  card.changed.title = reactor.loaded ?? "";
  const describe = (host) => joined(host.name, host.standby && "standby", host.digest !== digest && `runs ${short(host.digest)}`);
  setText(card.hosts, durable ? durable.hosts?.map(describe).join("\n") ?? "none" : unknown);
  setText(card.store, joined(reactor.store, reactor.tenant && `tenant ${reactor.tenant}`));
  setText(card.now, joined(
    count(reactor.instances, "instance"),
    durable && `${formatNumber(durable.in_flight)} in flight`,
    durable?.retrying && `${formatNumber(durable.retrying)} retrying`,
    durable?.redrives && `${count(durable.redrives, "redrive")} waiting`));
  setText(card.settled, joined(`${formatNumber(reactor.acks)} ack`, `${formatNumber(reactor.naks)} nak`, `${formatNumber(reactor.terms)} term`));
}

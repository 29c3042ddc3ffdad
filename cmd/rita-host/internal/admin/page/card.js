// One reactor's card.

import { longestSpan, longestStep, plot } from "./plot.js";
import { amount, count, joined, list, put, putNotes, putWord, span, toneOf, unknown } from "./text.js";

const short = (digest) => digest.slice(0, 12);

export function fillCard(card, reactor, report) {
  const { durable } = reactor;
  const now = Date.parse(report.time);
  put(card.name, reactor.name);
  put(card.description, reactor.description);
  putWord(card.state, durable?.paused && ["running", "standby"].includes(reactor.state) ? "paused" : reactor.state);
  putNotes(card.notes, [
    ...(reactor.problems ?? []).map((problem) => ({ tone: toneOf(problem.kind), text: problem.reason })),
    ...(durable?.notes ?? []).map((text) => ({ tone: "warn", text })),
    ...(reactor.unread && report.connected ? [{ tone: "warn", text: `Some figures are missing: ${reactor.unread}` }] : []),
  ]);
  fillPlots(card, reactor, record(card, reactor, report, now));
  fillFacts(card, reactor);

  const failures = reactor.failures ?? [], letters = reactor.letters ?? [], total = reactor.letter_count ?? 0;
  fillFailures(card.failures, failures, failures.length, now, "");
  fillFailures(card.letters, letters, total, now,
    total > letters.length ? `These are the oldest ${letters.length}. For all: rita-host dlq list ${reactor.name}` : "");
}

// record adds a sample to the card's history, and gives the history.
function record(card, reactor, report, time) {
  const failed = reactor.naks + reactor.terms;
  const sample = { time, started: report.started, failed, settled: reactor.acks + failed, backlog: reactor.durable?.backlog };
  const history = (card.history ?? []).filter((old) => old.time < time && time - old.time <= longestSpan);
  const last = history.at(-1);
  // Counters start again with the host.
  if (last?.started === sample.started && time - last.time <= longestStep) {
    const seconds = (time - last.time) / 1000;
    sample.rate = (sample.settled - last.settled) / seconds;
    sample.failing = (sample.failed - last.failed) / seconds;
  }
  return (card.history = [...history, sample]);
}

function fillPlots(card, { durable }, history) {
  const { rate, failing } = history.at(-1);
  const scale = ({ peak, seconds }) => (peak > 0 ? `peak ${amount(peak)} in ${span(seconds)}` : "");
  put(card.rate, rate === undefined ? unknown : `${amount(rate)}/s`);
  put(card.failing, failing > 0 ? `${amount(failing)}/s failing` : "");
  put(card.rateScale, scale(plot(card.ratePlot, history, "rate", "failing")));
  put(card.backlog, durable ? amount(durable.backlog) : unknown);
  put(card.oldest, durable?.oldest_seconds >= 1 ? `oldest ${span(durable.oldest_seconds)}` : "");
  put(card.backlogScale, scale(plot(card.backlogPlot, history, "backlog")));
}

function fillFacts(card, reactor) {
  const { durable, digest } = reactor;
  put(card.module, digest ? reactor.module : "none");
  put(card.digest, short(digest));
  card.digest.title = digest;
  const describe = (host) => joined(host.name, host.standby && "standby", host.digest !== digest && `runs ${short(host.digest)}`);
  put(card.hosts, durable ? durable.hosts?.map(describe).join("\n") ?? "none" : unknown);
  put(card.store, joined(reactor.store, reactor.tenant && `tenant ${reactor.tenant}`));
  put(card.now, joined(
    count(reactor.instances, "instance"),
    durable && `${amount(durable.in_flight)} in flight`,
    durable?.retrying && `${amount(durable.retrying)} retrying`));
  put(card.settled, joined(`${amount(reactor.acks)} ack`, `${amount(reactor.naks)} nak`, `${amount(reactor.terms)} term`));
}

function fillFailures(details, failures, total, now, more) {
  details.hidden = total === 0;
  put(details.querySelector(".count"), amount(total));
  put(details.querySelector(".glimpse"), failures[0]?.reason ?? "");
  put(details.querySelector(".more"), more);
  list(details.querySelector("ol"), "row", failures, (failure) => `${failure.sequence} ${failure.letter}`, (row, failure) => {
    putWord(row.result, joined(failure.result, failure.fault), failure.fault ? "bad" : toneOf(failure.result));
    put(row.entity, failure.entity);
    put(row.type, failure.type);
    put(row.place, joined(
      failure.sequence && `seq ${failure.sequence}`,
      failure.attempt && `attempt ${failure.attempt}`,
      failure.letter && `letter ${failure.letter}`));
    put(row.time, failure.time ? `${span((now - Date.parse(failure.time)) / 1000)} ago` : "");
    row.time.title = row.time.dateTime = failure.time ?? "";
    put(row.reason, failure.reason);
  });
}

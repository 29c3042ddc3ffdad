// Samples of a reactor's counters, and the rates that follow from them.

import { maxSpan, maxStep } from "./plot.js";

// A rate is the mean over the shortest time that holds enough attempts, up to maxWindow.
// With fewer attempts it is unknown before minWindow.
const enough = 20, minWindow = 10_000, maxWindow = 60_000;

// withSample returns the history with a sample added, which gets rate and failing if they are known.
export function withSample(history, sample) {
  const kept = history.filter((old) => old.time < sample.time && sample.time - old.time <= maxSpan);
  let from = sample;
  for (const old of kept.toReversed()) {
    // Counters reset when the host restarts.
    if (old.started !== sample.started || from.time - old.time > maxStep || sample.time - old.time > maxWindow) break;
    // A burst that has ended does not count as a low rate.
    if (sample.time - from.time >= minWindow && from.settled - old.settled >= enough) break;
    from = old;
    if (sample.settled - from.settled >= enough) break;
  }
  const span = sample.time - from.time, settled = sample.settled - from.settled;
  if (span < minWindow && settled < enough) return [...kept, sample];
  return [...kept, { ...sample, rate: (1000 * settled) / span, failing: (1000 * (sample.failed - from.failed)) / span }];
}

// The console, which writes to the host's log.

import { monotonicMs } from "./clock.ts";
import { show } from "./inspect.ts";
import { log, stackOf } from "./log.ts";

/** Joins values with spaces, after the first has consumed those that its %s, %d and so on ask for. */
function format(values: unknown[]): string {
  const [first, ...rest] = values;
  if (typeof first !== "string" || rest.length === 0) return values.map(show).join(" ");
  const head = first.replace(/%[sdifjoOc%]/g, (verb) => {
    if (verb === "%%") return "%";
    if (rest.length === 0) return verb;
    const value = rest.shift();
    if (verb === "%c") return "";
    return show(verb === "%i" && typeof value === "number" ? Math.trunc(value) : value);
  });
  return [head, ...rest.map(show)].join(" ");
}

function at(level: keyof typeof log): (...values: unknown[]) => void {
  return (...values) => log[level](format(values), stackOf(values.find((value) => value instanceof Error)));
}

const counts = new Map<string, number>();
const startTimes = new Map<string, number>();
const info = at("info");

function timeLog(label = "default", ...values: unknown[]): void {
  const start = startTimes.get(label);
  if (start === undefined) log.warn(`console.time was not called for ${label}`);
  else info("%s: %sms", label, (monotonicMs() - start).toFixed(3), ...values);
}

export const hostConsole = {
  debug: at("debug"),
  log: info,
  info,
  warn: at("warn"),
  error: at("error"),
  dir: (value?: unknown, _options?: unknown): void => info(value),
  table: (value?: unknown, _columns?: readonly string[]): void => info(value),
  trace: (...values: unknown[]): void => log.info(format(values), stackOf(new Error())),
  assert(condition?: unknown, ...values: unknown[]): void {
    if (!condition) log.error(`assertion failed: ${format(values)}`, stackOf(new Error()));
  },
  count(label = "default"): void {
    counts.set(label, (counts.get(label) ?? 0) + 1);
    log.info(`${label}: ${counts.get(label)}`);
  },
  countReset: (label = "default"): void => void counts.delete(label),
  time: (label = "default"): void => void startTimes.set(label, monotonicMs()),
  timeLog,
  timeEnd(label = "default"): void {
    timeLog(label);
    startTimes.delete(label);
  },
  // A log has no indentation, so a group is only its heading.
  group: info,
  groupCollapsed: info,
  groupEnd(): void {},
};

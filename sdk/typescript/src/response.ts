// The rule that turns an HTTP response into a handler's result.

import { RetryAfter, Unprocessable } from "./errors.ts";

/** The statuses from 400 to 499 that need not be the event's fault. */
const retried = [401, 403, 407, 408, 409, 421, 425, 429];

/**
 * Throws unless the status is 2xx. A 4xx is Unprocessable, except for 401, 403, 407, 408, 409,
 * 421, 425, 429 and a 413 with Retry-After. Anything else is retried, after the response's
 * Retry-After or else the reactor's backoff. The message has the status, and no URL or body.
 */
export function checkResponse({
  status,
  headers,
}: {
  status: number;
  headers: { get(name: string): string | null };
}): void {
  if (status >= 200 && status < 300) return;
  const reason = `the server answered with HTTP status ${status}`;
  const retryAfter = headers.get("Retry-After")?.trim() ?? "";
  if (status >= 400 && status < 500 && !retried.includes(status) && !(status === 413 && retryAfter !== "")) {
    throw new Unprocessable(reason);
  }
  if (/^\d+$/.test(retryAfter)) throw new RetryAfter(reason, Number(retryAfter) * 1000);
  // The date comes from the server's clock, which may differ from ours.
  const now = parseDate(headers.get("Date") ?? "") ?? Date.now();
  throw new RetryAfter(reason, Math.max((parseDate(retryAfter) ?? 0) - now, 0));
}

/** Parses the three forms of an HTTP date. Date.parse guesses at other text, and takes 30 February. */
function parseDate(text: string): number | undefined {
  const parts = (
    /^[a-z]+, (?<day>\d\d)[ -](?<month>[a-z]{3})[ -](?<year>\d\d|\d{4}) (?<time>\d\d:\d\d:\d\d) (?:GMT|UTC|(?<zone>[+-]\d{4}))$/i.exec(
      text,
    ) ?? /^[a-z]{3} (?<month>[a-z]{3}) +(?<day>\d\d?) (?<time>\d\d:\d\d:\d\d) (?<year>\d{4})$/i.exec(text)
  )?.groups;
  if (parts === undefined) return undefined;
  const { day, month, time, zone = "+0000" } = parts;
  let year = Number(parts.year);
  if (year < 100) year += year < 69 ? 2000 : 1900;
  if (new Date(`${day} ${month} ${year} 00:00:00 GMT`).getUTCDate() !== Number(day)) return undefined;
  const date = Date.parse(`${day} ${month} ${year} ${time} GMT${zone}`);
  return Number.isNaN(date) ? undefined : date;
}

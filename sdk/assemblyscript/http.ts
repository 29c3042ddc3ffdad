import { Failure, Result, nak, term } from "./failure";
import { FrameReader, FrameWriter } from "./frame";
import { Headers } from "./headers";
import { call, negativeTimeout } from "./host";
import * as imports from "./imports";
import { retryAfterMs } from "./retryafter";

const enum Tag { Method = 1, Url, Header, Body, Status, NoRedirect, DiscardBody, Timeout }

/** The 4xx statuses that need not be the event's fault. */
const RETRIED: StaticArray<i32> = [401, 403, 407, 408, 409, 421, 425, 429];

export class Request {
  headers: Headers = new Headers();
  /**
   * Makes a 3xx the response, for a server that does the work and then redirects.
   * Response.check retries a 3xx, so look for the expected status first.
   */
  noRedirect: bool = false;
  /**
   * Leaves the response's body out, so that one that is too large, slow or cut short
   * does not fail a request that succeeded.
   */
  discardBody: bool = false;
  /**
   * Limits the request, with its redirects and the response's body. The failure is then
   * Kind.Unavailable. With 0, only the event's time limit applies.
   */
  timeoutMs: i64 = 0;

  /** The URL is absolute, and its origin must be in the reactor's allow_http. */
  constructor(public method: string, public url: string, public body: Uint8Array = new Uint8Array(0)) {}
}

export class Response {
  status: i32 = 0;
  headers: Headers = new Headers();
  body: Uint8Array = new Uint8Array(0);

  /**
   * Returns the usual result for a handler that got this response: null for 2xx, a
   * Term for most 4xx, and else a Nak that waits for Retry-After.
   */
  check(): Failure | null {
    if (this.status / 100 == 2) return null;
    const reason = "the server answered with HTTP status " + this.status.toString();
    const retried = RETRIED.includes(this.status) || (this.status == 413 && this.headers.get("Retry-After") != "");
    if (this.status / 100 == 4 && !retried) return term(reason);
    return nak(reason, retryAfterMs(this.headers));
  }
}

/**
 * Sends a request through the host, which by default follows redirects and reads the whole response.
 * An HTTP error status is not a failure here: see Response.check.
 */
export function fetch(request: Request): Result<Response> {
  if (request.timeoutMs < 0) return Result.failed<Response>(negativeTimeout());
  const frame = new FrameWriter().text(Tag.Method, request.method).text(Tag.Url, request.url);
  frame.number(Tag.NoRedirect, i64(request.noRedirect)).number(Tag.DiscardBody, i64(request.discardBody));
  frame.number(Tag.Timeout, request.timeoutMs);
  const headers = request.headers.entries;
  for (let i = 0; i < headers.length; i++) frame.pair(Tag.Header, headers[i].key, headers[i].value);
  const reply = call(imports.http, frame.bytes(Tag.Body, request.body));
  const failure = reply.failure;
  if (failure) return Result.failed<Response>(failure);

  const response = new Response();
  for (const field = new FrameReader(reply.value); field.next(); ) {
    switch (field.tag) {
      case Tag.Status: response.status = <i32>field.number(); break;
      case Tag.Header: response.headers.add(field.pairKey(), field.pairValue()); break;
      case Tag.Body: response.body = field.bytes(); break;
    }
  }
  return Result.ok(response);
}

// fetch, on the ABI's http import.

import { monotonicMs } from "../clock.ts";
import { call, Failure, fieldText, findField } from "../engine.ts";
import { type HostError, hostError } from "../errors.ts";
import { FrameReader, FrameWriter, readU32 } from "../frame.ts";
import { queueTask, runDueTimers } from "../loop.ts";
import { type AbortSignal, deadlineOf } from "./abort.ts";
import { contentOf } from "./body.ts";
import { Content } from "./content.ts";
import { Headers, valuesOf } from "./headers.ts";
import { optionsOf, Request, type RequestInfo, type RequestInit } from "./request.ts";
import { fetchedResponse, hasNoBody, isRedirect, type Response } from "./response.ts";
import type { URL } from "./url.ts";

const tag = {
  method: 1,
  url: 2,
  header: 3,
  body: 4,
  status: 5,
  noRedirect: 6,
  discardBody: 7,
  timeout: 8,
  deferBodyError: 9,
  bodyErrorCode: 10,
  bodyErrorMessage: 11,
} as const;

/**
 * Sends a request through the host, which reads the whole response. Requests run one at a time.
 * If the host fails or refuses, the error is a TypeError whose `cause` is a HostError.
 */
export function fetch(input: RequestInfo | URL, init?: RequestInit): Promise<Response> {
  try {
    const request = new Request(input, init);
    const { signal } = optionsOf(request);
    if (signal?.aborted) throw signal.reason;
    const body = contentOf(request)?.take();
    if (!(body instanceof Promise)) return queueTask("the network", () => send(request, body));
    return unlessAborted(body, signal).then((bytes) => queueTask("the network", () => send(request, bytes)));
  } catch (error) {
    return Promise.reject(error);
  }
}

function unlessAborted<T>(promise: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal?.reason);
    signal?.addEventListener("abort", abort);
    void promise.then(resolve, reject).finally(() => signal?.removeEventListener("abort", abort));
  });
}

function send(request: Request, body: string | Uint8Array | undefined): Response {
  const { signal } = optionsOf(request);
  const deadline = signal && deadlineOf(signal);
  const timeout = deadline && Math.ceil(deadline.at - monotonicMs());
  if (timeout !== undefined && timeout <= 0) deadline?.expire();
  if (signal?.aborted) throw signal.reason;

  const reply = call("http", requestFrame(request, body, timeout));
  const failure = reply instanceof Failure ? hostError(reply.code, reply.message) : bodyFailure(reply);
  if (signal) {
    if (failure && deadline && monotonicMs() >= deadline.at) deadline.expire(failure);
    runDueTimers();
    if (signal.aborted) throw signal.reason;
  }
  if (reply instanceof Failure) throw asTypeError(hostError(reply.code, reply.message), "fetch failed");

  const status = readU32(reply, findField(reply, tag.status));
  if (request.redirect === "error" && isRedirect(status)) {
    throw new TypeError(`the server answered with the redirect ${status}, and the request has redirect: "error"`);
  }
  let content: Content | null = null;
  if (failure) content = new Content(asTypeError(failure, "terminated"));
  else if (!hasNoBody(status) && request.method !== "HEAD") content = new Content(responseBody(reply));
  const fragment = request.url.indexOf("#");
  return fetchedResponse(
    fragment < 0 ? request.url : request.url.slice(0, fragment),
    status,
    () => responseHeaders(reply),
    content,
  );
}

/** Packages retry an error that has Node's exact words for a network failure, so no other failure gets them. */
function asTypeError(cause: HostError, networkMessage: string): TypeError {
  return new TypeError(cause.code === "unavailable" ? networkMessage : cause.message, { cause });
}

function requestFrame(
  request: Request,
  body: string | Uint8Array | undefined,
  timeout: number | undefined,
): Uint8Array {
  const frame = new FrameWriter()
    .text(tag.method, request.method)
    .text(tag.url, request.url)
    .flag(tag.deferBodyError, true);
  if (request.redirect !== "follow") frame.flag(tag.noRedirect, true);
  if (optionsOf(request).discardBody) frame.flag(tag.discardBody, true);
  if (timeout !== undefined) frame.number(tag.timeout, Math.min(timeout, 2 ** 31));
  valuesOf(request.headers).forEach((values, name) => {
    for (let i = 0; i < values.length; i++) frame.pair(tag.header, name, values[i]);
  });
  return (typeof body === "string" ? frame.text(tag.body, body) : frame.bytes(tag.body, body)).finish();
}

function bodyFailure(reply: Uint8Array): HostError | undefined {
  const at = findField(reply, tag.bodyErrorCode);
  return at < 0 ? undefined : hostError(readU32(reply, at) | 0, fieldText(reply, tag.bodyErrorMessage));
}

function responseBody(reply: Uint8Array): Uint8Array | string {
  const at = findField(reply, tag.body);
  return at < 0 ? "" : reply.subarray(at, at + readU32(reply, at - 4));
}

function responseHeaders(reply: Uint8Array): Headers {
  const headers = new Headers();
  const values = valuesOf(headers);
  for (const reader = new FrameReader(reply); reader.find(tag.header); ) {
    const [name, value] = reader.pair();
    const key = name.toLowerCase();
    const earlier = values.get(key);
    if (earlier) earlier.push(value);
    else values.set(key, [value]);
  }
  return headers;
}

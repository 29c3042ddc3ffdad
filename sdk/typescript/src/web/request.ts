import { AbortController, type AbortSignal } from "./abort.ts";
import { Body, contentOf, implyContentType, setContent } from "./body.ts";
import { type BodyInit, Content } from "./content.ts";
import { Headers, type HeadersInit, token } from "./headers.ts";
import { EngineURL } from "./native.ts";
import { setTag } from "./tag.ts";
import type { URL } from "./url.ts";

export type RequestInfo = Request | string;

export type RequestRedirect = "follow" | "manual" | "error";

export interface RequestInit {
  method?: string;
  headers?: HeadersInit;
  body?: BodyInit | null;
  /** With "manual", a redirect is the response, with its status, headers and body. */
  redirect?: RequestRedirect;
  /** A signal from AbortSignal.timeout ends a request that hangs. Any other takes effect only before or after the request. */
  signal?: AbortSignal | null;
  /** A stream is read to its end before the request is sent. */
  duplex?: "half";
  /** Leaves out the response's body, so that one that is slow or endless is not waited for. This is not a web standard. */
  discardBody?: boolean;
}

/** Returns what fetch needs beyond the public properties. Unlike `request.signal`, it creates no signal. */
export let optionsOf: (request: Request) => { readonly signal: AbortSignal | undefined; readonly discardBody: boolean };

const standardMethods = new Set(["DELETE", "GET", "HEAD", "OPTIONS", "POST", "PUT"]);

function checkMethod(method: string): string {
  const text = `${method}`;
  const upper = text.toUpperCase();
  if (standardMethods.has(upper)) return upper;
  if (!token.test(text)) throw new TypeError(`${JSON.stringify(text)} is not a valid HTTP method`);
  return text;
}

function checkRedirect(mode: RequestRedirect): RequestRedirect {
  if (mode === "follow" || mode === "manual" || mode === "error") return mode;
  throw new TypeError(`redirect is ${JSON.stringify(mode)}; use "follow", "manual" or "error"`);
}

/** The error leaves out the URL, which may hold a credential. */
function checkURL(url: string | URL): string {
  try {
    return new EngineURL(`${url}`.toWellFormed()).href;
  } catch {
    throw new TypeError("the request's URL is invalid; give an absolute one, such as https://api.example.com/orders");
  }
}

export class Request extends Body {
  readonly #url: string;
  readonly #method: string;
  readonly #headers: Headers;
  readonly #redirect: RequestRedirect;
  readonly #options: { signal: AbortSignal | undefined; readonly discardBody: boolean };

  constructor(input: RequestInfo | URL, init?: RequestInit) {
    super();
    const base = input instanceof Request ? input : undefined;
    const { method, headers, body, redirect, signal, duplex, discardBody } = init ?? {};
    this.#url = input instanceof Request ? input.#url : checkURL(input);
    this.#method = method === undefined ? (base?.method ?? "GET") : checkMethod(method);
    this.#headers = new Headers(headers ?? base?.headers);
    this.#redirect = redirect === undefined ? (base?.redirect ?? "follow") : checkRedirect(redirect);
    const inherited = base && optionsOf(base);
    this.#options = {
      signal: signal === undefined ? inherited?.signal : (signal ?? undefined),
      discardBody: discardBody ?? inherited?.discardBody ?? false,
    };
    if (signal && typeof signal.aborted !== "boolean")
      throw new TypeError("signal must be an AbortSignal, such as controller.signal");
    if (init && "integrity" in init && init.integrity)
      throw new TypeError("integrity is not supported; check the body with crypto.subtle.digest");
    if (duplex !== undefined && duplex !== "half") throw new TypeError('duplex can only be "half"');

    const given = body === undefined || body === null ? null : Content.from(body);
    const content = given ?? (base && contentOf(base));
    if (!content) return;
    if (this.#method === "GET" || this.#method === "HEAD") {
      throw new TypeError(`a ${this.#method} request cannot have a body; set a method such as POST`);
    }
    if (given) implyContentType(this.#headers, given);
    setContent(this, given ?? content.move());
  }

  get url(): string {
    return this.#url;
  }

  get method(): string {
    return this.#method;
  }

  get headers(): Headers {
    return this.#headers;
  }

  get redirect(): RequestRedirect {
    return this.#redirect;
  }

  get signal(): AbortSignal {
    this.#options.signal ??= new AbortController().signal;
    return this.#options.signal;
  }

  clone(): Request {
    const copy = new Request(this.#url, {
      method: this.#method,
      headers: this.#headers,
      redirect: this.#redirect,
      ...this.#options,
    });
    setContent(copy, contentOf(this)?.clone() ?? null);
    return copy;
  }

  static {
    optionsOf = (request) => request.#options;
  }
}

setTag(Request, "Request");

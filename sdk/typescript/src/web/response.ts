import { Body, contentOf, implyContentType, setContent } from "./body.ts";
import { type BodyInit, Content } from "./content.ts";
import { Headers, type HeadersInit } from "./headers.ts";
import { setTag } from "./tag.ts";
import { URL } from "./url.ts";

export interface ResponseInit {
  status?: number;
  statusText?: string;
  headers?: HeadersInit;
}

export type ResponseType = "basic" | "default" | "error";

export function hasNoBody(status: number): boolean {
  return status === 204 || status === 205 || status === 304;
}

export function isRedirect(status: number): boolean {
  return status === 301 || status === 302 || status === 303 || status === 307 || status === 308;
}

/** Returns the response to a fetch. `readHeaders` is called only if someone asks for the headers. */
export let fetchedResponse: (
  url: string,
  status: number,
  readHeaders: () => Headers,
  content: Content | null,
) => Response;

export class Response extends Body {
  #type: ResponseType = "default";
  #url = "";
  #status = 200;
  #statusText = "";
  #headers: Headers | undefined;
  #readHeaders: (() => Headers) | undefined;

  constructor(body?: BodyInit | null, init?: ResponseInit) {
    super();
    if (init) {
      const { status = 200, statusText = "", headers } = init;
      this.#status = Math.trunc(status);
      if (!(this.#status >= 200 && this.#status <= 599))
        throw new RangeError(`the status is ${status}; use one from 200 to 599`);
      this.#statusText = `${statusText}`;
      this.#headers = new Headers(headers);
    }
    if (body !== undefined && body !== null) this.#setBody(Content.from(body));
  }

  static json(data: unknown, init?: ResponseInit): Response {
    const text: string | undefined = JSON.stringify(data);
    if (text === undefined) throw new TypeError(`a value of type ${typeof data} has no JSON form`);
    const response = new Response(null, init);
    response.#setBody(new Content(text, "application/json"));
    return response;
  }

  static redirect(url: string | URL, status = 302): Response {
    if (!isRedirect(status)) throw new RangeError(`the status is ${status}; use 301, 302, 303, 307 or 308`);
    return new Response(null, { status, headers: { location: new URL(url).href } });
  }

  static error(): Response {
    const response = new Response();
    response.#type = "error";
    response.#status = 0;
    return response;
  }

  get type(): ResponseType {
    return this.#type;
  }

  /** The URL of the request, even after a redirect: the host does not report where one led. */
  get url(): string {
    return this.#url;
  }

  get status(): number {
    return this.#status;
  }

  get ok(): boolean {
    return this.#status >= 200 && this.#status <= 299;
  }

  /** It is empty for the response to a fetch, as in HTTP/2. */
  get statusText(): string {
    return this.#statusText;
  }

  get headers(): Headers {
    this.#headers ??= this.#readHeaders?.() ?? new Headers();
    return this.#headers;
  }

  clone(): Response {
    const copy = new Response(null, { statusText: this.#statusText, headers: this.headers });
    copy.#type = this.#type;
    copy.#url = this.#url;
    copy.#status = this.#status;
    setContent(copy, contentOf(this)?.clone() ?? null);
    return copy;
  }

  #setBody(content: Content): void {
    if (hasNoBody(this.#status))
      throw new TypeError(`a response with status ${this.#status} cannot have a body; pass null`);
    implyContentType(this.headers, content);
    setContent(this, content);
  }

  static {
    fetchedResponse = (url, status, readHeaders, content) => {
      const response = new Response();
      response.#type = "basic";
      response.#url = url;
      response.#status = status;
      response.#readHeaders = readHeaders;
      setContent(response, content);
      return response;
    };
  }
}

setTag(Response, "Response");

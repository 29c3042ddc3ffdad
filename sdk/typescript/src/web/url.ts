// URL and URLSearchParams. The engine parses and serialises. It lacks `searchParams`, takes only
// a string as parameters, and encodes half of a surrogate pair as invalid UTF-8.

import { EngineSearchParams, EngineURL } from "./native.ts";
import { appendPairs, type Pairs } from "./pairs.ts";
import { setTag } from "./tag.ts";

function wellFormed(value: unknown): string {
  return `${value}`.toWellFormed();
}

/** Replaces the parameters with the URL's query, and writes later changes to the URL. */
let follow: (params: URLSearchParams, url: URL) => void;

export class URLSearchParams extends EngineSearchParams {
  /** It is weak to avoid a cycle. The collector does not count the parser's memory, and would free that late. */
  #url: WeakRef<URL> | undefined;

  constructor(init: string | URLSearchParams | Pairs = "") {
    const isList = typeof init === "object" && init !== null;
    // The engine would drop a second question mark too.
    super(isList ? "" : wellFormed(init ?? "").replace(/^\?/, "&"));
    if (isList) appendPairs(this, init);
  }

  override append(name: string, value: string): void {
    super.append(wellFormed(name), wellFormed(value));
    this.#changed();
  }

  override set(name: string, value: string): void {
    super.set(wellFormed(name), wellFormed(value));
    this.#changed();
  }

  override delete(name: string, value?: string): void {
    if (value === undefined) super.delete(wellFormed(name));
    else super.delete(wellFormed(name), wellFormed(value));
    this.#changed();
  }

  override sort(): void {
    super.sort();
    this.#changed();
  }

  #changed(): void {
    const url = this.#url?.deref();
    if (url) Reflect.set(EngineURL.prototype, "search", this.toString(), url);
  }

  static {
    follow = (params, url) => {
      params.#url = undefined;
      for (const name of new Set(params.keys())) params.delete(name);
      appendPairs(params, new URLSearchParams(url.search));
      params.#url = new WeakRef(url);
    };
  }
}

export class URL extends EngineURL {
  #params: URLSearchParams | undefined;

  constructor(url: string | URL, base?: string | URL) {
    super(wellFormed(url), base === undefined ? undefined : wellFormed(base));
  }

  /** Returns null for an invalid URL. */
  static parse(url: string | URL, base?: string | URL): URL | null {
    return URL.canParse(url, base) ? new URL(url, base) : null;
  }

  get searchParams(): URLSearchParams {
    if (!this.#params) {
      this.#params = new URLSearchParams();
      follow(this.#params, this);
    }
    return this.#params;
  }

  override get href(): string {
    return super.href;
  }

  override set href(value: string) {
    super.href = wellFormed(value);
    if (this.#params) follow(this.#params, this);
  }

  override get search(): string {
    return super.search;
  }

  override set search(value: string) {
    super.search = wellFormed(value);
    if (this.#params) follow(this.#params, this);
  }
}

setTag(URL, "URL");
setTag(URLSearchParams, "URLSearchParams");

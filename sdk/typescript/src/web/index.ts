// Defines the web APIs as globals. globals.d.ts has their types.

/// <reference path="./globals.d.ts" />

import { AbortController, AbortSignal } from "./abort.ts";
import { Blob, File } from "./blob.ts";
import { structuredClone } from "./clone.ts";
import { Crypto, SubtleCrypto } from "./crypto/index.ts";
import { CryptoKey } from "./crypto/key.ts";
import { CustomEvent, Event, EventTarget, reportError } from "./events.ts";
import { fetch } from "./fetch.ts";
import { FormData } from "./formdata.ts";
import { Headers } from "./headers.ts";
import { Request } from "./request.ts";
import { Response } from "./response.ts";
import { streamClasses, streams, TextDecoderStream, TextEncoderStream } from "./streams.ts";
import { URL, URLSearchParams } from "./url.ts";

const globals = {
  AbortController,
  AbortSignal,
  Blob,
  Crypto,
  CryptoKey,
  CustomEvent,
  Event,
  EventTarget,
  File,
  FormData,
  Headers,
  Request,
  Response,
  SubtleCrypto,
  TextDecoderStream,
  TextEncoderStream,
  URL,
  URLSearchParams,
  crypto: new Crypto(),
  fetch,
  navigator: { userAgent: "rita-host" },
  reportError,
  self: globalThis,
  structuredClone,
};

function define(name: string, value: unknown): void {
  Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
}

for (const [name, value] of Object.entries(globals)) define(name, value);

for (const name of streamClasses) {
  Object.defineProperty(globalThis, name, {
    get: () => streams()[name],
    set: (value) => define(name, value),
    configurable: true,
  });
}

// Defines the web APIs as globals. globals.d.ts has their types.

/// <reference path="./globals.d.ts" />

import * as streams from "web-streams-polyfill";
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
import { TextDecoderStream, TextEncoderStream } from "./streams.ts";
import { URL, URLSearchParams } from "./url.ts";

const globals = {
  ...streams,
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

for (const [name, value] of Object.entries(globals)) {
  Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
}

// The types of the web APIs. They replace TypeScript's DOM library, so that the type check
// refuses what the sandbox lacks.

import type * as streams from "web-streams-polyfill";
import type * as abort from "./abort.ts";
import type * as blob from "./blob.ts";
import type * as body from "./body.ts";
import type * as bytes from "./bytes.ts";
import type * as clone from "./clone.ts";
import type * as content from "./content.ts";
import type * as algorithms from "./crypto/algorithms.ts";
import type * as webCrypto from "./crypto/index.ts";
import type * as jwk from "./crypto/jwk.ts";
import type * as key from "./crypto/key.ts";
import type * as keys from "./crypto/keys.ts";
import type * as events from "./events.ts";
import type * as http from "./fetch.ts";
import type * as form from "./formdata.ts";
import type * as headers from "./headers.ts";
import type * as native from "./native.ts";
import type * as request from "./request.ts";
import type * as response from "./response.ts";
import type * as textStreams from "./streams.ts";
import type * as url from "./url.ts";

declare global {
  var fetch: typeof http.fetch;
  var Request: typeof request.Request;
  type Request = request.Request;
  var Response: typeof response.Response;
  type Response = response.Response;
  var Headers: typeof headers.Headers;
  type Headers = headers.Headers;
  type RequestInfo = request.RequestInfo;
  type RequestInit = request.RequestInit;
  type RequestRedirect = request.RequestRedirect;
  type ResponseInit = response.ResponseInit;
  type ResponseType = response.ResponseType;
  type HeadersInit = headers.HeadersInit;
  type Body = body.Body;
  type BodyInit = content.BodyInit;

  var URL: typeof url.URL;
  type URL = url.URL;
  var URLSearchParams: typeof url.URLSearchParams;
  type URLSearchParams = url.URLSearchParams;

  var Blob: typeof blob.Blob;
  type Blob = blob.Blob;
  var File: typeof blob.File;
  type File = blob.File;
  var FormData: typeof form.FormData;
  type FormData = form.FormData;
  type BlobPart = blob.BlobPart;
  type BlobPropertyBag = blob.BlobPropertyBag;
  type FilePropertyBag = blob.FilePropertyBag;
  type FormDataEntryValue = form.FormDataEntryValue;
  type BufferSource = bytes.BufferSource;

  var AbortController: typeof abort.AbortController;
  type AbortController = abort.AbortController;
  var AbortSignal: typeof abort.AbortSignal;
  type AbortSignal = abort.AbortSignal;
  var Event: typeof events.Event;
  type Event = events.Event;
  var CustomEvent: typeof events.CustomEvent;
  type CustomEvent<T = unknown> = events.CustomEvent<T>;
  var EventTarget: typeof events.EventTarget;
  type EventTarget = events.EventTarget;
  type EventInit = events.EventInit;
  type CustomEventInit<T = unknown> = events.CustomEventInit<T>;
  type EventListener = events.EventListener;
  type EventListenerOrEventListenerObject = events.EventListenerOrEventListenerObject;
  type EventListenerOptions = events.EventListenerOptions;
  type AddEventListenerOptions = events.AddEventListenerOptions;

  var TextEncoder: typeof native.TextEncoder;
  type TextEncoder = native.TextEncoder;
  var TextDecoder: typeof native.TextDecoder;
  type TextDecoder = native.TextDecoder;
  var TextEncoderStream: typeof textStreams.TextEncoderStream;
  type TextEncoderStream = textStreams.TextEncoderStream;
  var TextDecoderStream: typeof textStreams.TextDecoderStream;
  type TextDecoderStream = textStreams.TextDecoderStream;
  function atob(base64: string): string;
  function btoa(latin1: string): string;

  var crypto: webCrypto.Crypto;
  var Crypto: typeof webCrypto.Crypto;
  type Crypto = webCrypto.Crypto;
  var SubtleCrypto: typeof webCrypto.SubtleCrypto;
  type SubtleCrypto = webCrypto.SubtleCrypto;
  var CryptoKey: typeof key.CryptoKey;
  type CryptoKey = key.CryptoKey;
  type CryptoKeyPair = key.CryptoKeyPair;
  type KeyFormat = keys.KeyFormat;
  type JsonWebKey = jwk.JsonWebKey;
  type Algorithm = algorithms.Algorithm;
  type AlgorithmIdentifier = algorithms.AlgorithmIdentifier;
  type KeyAlgorithm = algorithms.KeyAlgorithm;
  type KeyType = algorithms.KeyType;
  type KeyUsage = algorithms.KeyUsage;

  var ReadableStream: typeof streams.ReadableStream;
  type ReadableStream<R = unknown> = streams.ReadableStream<R>;
  var ReadableStreamDefaultReader: typeof streams.ReadableStreamDefaultReader;
  type ReadableStreamDefaultReader<R = unknown> = streams.ReadableStreamDefaultReader<R>;
  var ReadableStreamDefaultController: typeof streams.ReadableStreamDefaultController;
  type ReadableStreamDefaultController<R = unknown> = streams.ReadableStreamDefaultController<R>;
  var ReadableStreamBYOBReader: typeof streams.ReadableStreamBYOBReader;
  type ReadableStreamBYOBReader = streams.ReadableStreamBYOBReader;
  var ReadableStreamBYOBRequest: typeof streams.ReadableStreamBYOBRequest;
  type ReadableStreamBYOBRequest = streams.ReadableStreamBYOBRequest;
  var ReadableByteStreamController: typeof streams.ReadableByteStreamController;
  type ReadableByteStreamController = streams.ReadableByteStreamController;
  var WritableStream: typeof streams.WritableStream;
  type WritableStream<W = unknown> = streams.WritableStream<W>;
  var WritableStreamDefaultWriter: typeof streams.WritableStreamDefaultWriter;
  type WritableStreamDefaultWriter<W = unknown> = streams.WritableStreamDefaultWriter<W>;
  var WritableStreamDefaultController: typeof streams.WritableStreamDefaultController;
  type WritableStreamDefaultController<W = unknown> = streams.WritableStreamDefaultController<W>;
  var TransformStream: typeof streams.TransformStream;
  type TransformStream<I = unknown, O = unknown> = streams.TransformStream<I, O>;
  var TransformStreamDefaultController: typeof streams.TransformStreamDefaultController;
  type TransformStreamDefaultController<O = unknown> = streams.TransformStreamDefaultController<O>;
  var ByteLengthQueuingStrategy: typeof streams.ByteLengthQueuingStrategy;
  type ByteLengthQueuingStrategy = streams.ByteLengthQueuingStrategy;
  var CountQueuingStrategy: typeof streams.CountQueuingStrategy;
  type CountQueuingStrategy = streams.CountQueuingStrategy;

  var DOMException: typeof native.DOMException;
  type DOMException = native.DOMException;
  var structuredClone: typeof clone.structuredClone;
  var reportError: typeof events.reportError;
  var navigator: { readonly userAgent: string };
  var self: typeof globalThis;
}

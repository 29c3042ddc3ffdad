// The SDK of rita-host for handlers in TypeScript and JavaScript.

import "./runtime.ts";

export type { Batch } from "./batch.ts";
export { config, secret } from "./config.ts";
export { cancelTimer, emit, setTimer } from "./effects.ts";
export { Fault, HostError, type HostErrorCode, RetryAfter, Unprocessable } from "./errors.ts";
export type { Event, NewEvent, TimerEvent } from "./event.ts";
export { history } from "./history.ts";
export { log } from "./log.ts";
export { call, type Message, publish, type Reply, ServiceError } from "./message.ts";
export { checkResponse } from "./response.ts";
export { type Handler, on, onBatch, onOther } from "./router.ts";
export { type Entry, type NewEntry, state } from "./state.ts";

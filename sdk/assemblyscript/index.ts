// What a handler imports. The other files of this directory are not part of the API.

export { on, onOther, Handler } from "./router";
export { onBatch, Batch, BatchHandler } from "./batch";
export { Event } from "./event";
export { Failure, Kind, Result, nak, term } from "./failure";
export { Attr, attr, log } from "./log";
export { config, secret } from "./config";
export { Headers } from "./headers";
export { Request, Response, fetch } from "./http";
export { Entry, state } from "./state";
export { emit } from "./emit";
export { setTimer, cancelTimer } from "./timer";
export { HistoryCursor, history } from "./history";
export { Message, ServiceFailure, publish, call } from "./message";
export { Json, JsonCursor } from "./json";
export { JsonObject, toJson } from "./jsonwrite";
export { toBytes, toText } from "./utf8";

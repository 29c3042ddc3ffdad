// Calls to the host, and their replies.

import { Failure, Kind, Result } from "./failure";
import { FrameWriter, HEAD } from "./frame";
import * as imports from "./imports";
import { toText } from "./utf8";

const LARGE = 512 * 1024;

export function readPending(size: i32): Uint8Array {
  // The collector paces itself by objects, so it lets several large ones pile up.
  if (size >= LARGE) __collect();
  const buffer = new Uint8Array(size);
  imports.read(buffer.dataStart, size);
  return buffer;
}

export function call(to: (ptr: usize, size: i32) => i32, request: FrameWriter): Result<Uint8Array> {
  const code = to(request.start, request.size);
  if (code >= 0) return Result.ok(readPending(code));
  return Result.failed<Uint8Array>(new Failure(code, toText(readPending(imports.read(0, 0)))));
}

export function negativeTimeout(): Failure {
  return new Failure(Kind.Invalid, "timeoutMs is negative; give a positive one, or 0 for none");
}

export const enum Status { Ack, Nak, Term }

export function statusOf(failure: Failure): Status {
  return failure.kind == Kind.Unprocessable ? Status.Term : Status.Nak;
}

/** In UTF-16 units. The host truncates reasons further, after it has masked secrets. */
export const MAX_REASON = 4096;
const MAX_PLACE = 256;
const DELAY_FIELD = HEAD + 8;
const explanation = memory.data(DELAY_FIELD + HEAD + 3 * (MAX_REASON + MAX_PLACE) + 16);

export function explain(reason: string, delayMs: i64): void {
  send(append(reasonStart(), changetype<usize>(reason), MAX_REASON), delayMs);
}

/**
 * Returns "MESSAGE at FILE:LINE" as the reason. It takes strings by address and
 * allocates nothing, since the heap or the stack may be what has failed.
 */
export function explainAbort(message: usize, file: usize, line: u32): void {
  let end = append(reasonStart(), message ? message : changetype<usize>("abort or failed assertion"), MAX_REASON);
  if (file) {
    end = append(append(end, changetype<usize>(" at "), MAX_PLACE), file, MAX_PLACE);
    store<u8>(end++, 0x3a); // :
    let unit: u32 = 1;
    while (line / unit >= 10) unit *= 10;
    for (; unit; unit /= 10) store<u8>(end++, 0x30 + (line / unit) % 10);
  }
  send(end, 0);
}

function reasonStart(): usize {
  return explanation + DELAY_FIELD + HEAD;
}

function append(to: usize, text: usize, most: i32): usize {
  // The word before an object is its size in bytes.
  const units = min(load<i32>(text - 4) >> 1, most);
  return to + String.UTF8.encodeUnsafe(text, units, to, false, String.UTF8.ErrorMode.REPLACE);
}

function send(end: usize, delayMs: i64): void {
  store<u8>(explanation, 2);
  store<u32>(explanation + 1, 8);
  store<i64>(explanation + HEAD, max<i64>(delayMs, 0));
  store<u8>(explanation + DELAY_FIELD, 1);
  store<u32>(explanation + DELAY_FIELD + 1, end - reasonStart());
  imports.explain(explanation, <i32>(end - explanation));
}

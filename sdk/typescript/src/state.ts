// The key-value store of the reactor and the event's tenant.

import { HostError } from "./errors.ts";
import { field, FrameWriter } from "./frame.ts";
import { callHost, wholeMs } from "./host.ts";
import { queueTask } from "./loop.ts";
import { type Content, encodeContent, Payload } from "./payload.ts";

enum Tag {
  key = 1,
  value,
  revision,
  ttl,
  conditional,
}

/** A stored value, whose `data` is a `T`. */
export class Entry<T = unknown> extends Payload<T> {
  /** Changes with each write, and is never 0. */
  get revision(): bigint {
    return field(this.frame, Tag.revision)?.bigint() ?? 0n;
  }

  toJSON(): Record<string, unknown> {
    return { revision: String(this.revision), text: this.text };
  }

  protected get bodyTag(): number {
    return Tag.value;
  }

  protected undecodable(why: string): Error {
    return new Error(`cannot decode the state entry: ${why}`);
  }
}

/** A value to store. */
export type NewEntry = Content & {
  /** The time until the key expires, which is rounded up to whole seconds. By default it never does. */
  ttlMs?: number;
};

/**
 * State needs `kv = true`. A write takes effect at once, and is not undone if the handler fails.
 * Each write resolves to the new revision.
 */
export const state = {
  /** Resolves to undefined if the key does not exist. */
  async get<T = unknown>(key: string): Promise<Entry<T> | undefined> {
    const request = writeKey(key);
    try {
      return new Entry<T>(await queueTask("state", () => callHost("state_get", request)));
    } catch (error) {
      if (error instanceof HostError && error.code === "not_found") return undefined;
      throw error;
    }
  },

  /** Writes a key, whatever its revision. */
  put(key: string, entry: NewEntry): Promise<bigint> {
    return write(key, entry, undefined);
  },

  /** Writes a key that does not exist. If it does, the HostError has the code "conflict". */
  create(key: string, entry: NewEntry): Promise<bigint> {
    return write(key, entry, 0n);
  },

  /** Writes a key that is still at `revision`, or that does not exist if that is 0n or undefined. Otherwise the code is "conflict". */
  compareAndSet(key: string, revision: bigint | undefined, entry: NewEntry): Promise<bigint> {
    return write(key, entry, revision ?? 0n);
  },

  /** Removes a key, which need not exist. */
  async delete(key: string): Promise<void> {
    const request = writeKey(key);
    await queueTask("state", () => callHost("state_delete", request));
  },
};

/** The empty key is valid, so a missing one must not turn into it. */
function writeKey(key: string): FrameWriter {
  if (typeof key !== "string") throw new TypeError(`a state key must be a string, and is ${typeof key}`);
  return new FrameWriter().text(Tag.key, key);
}

async function write(key: string, entry: NewEntry, revision: bigint | undefined): Promise<bigint> {
  const value = encodeContent(entry);
  if (value === undefined)
    throw new TypeError(`the value for the state key ${key} is missing; pass { data }, { text } or { bytes }`);
  const request = writeKey(key)
    .bytes(Tag.value, value)
    .number(Tag.ttl, wholeMs("ttlMs", entry.ttlMs))
    .number(Tag.revision, revision)
    .flag(Tag.conditional, revision !== undefined);
  return new Entry(await queueTask("state", () => callHost("state_put", request))).revision;
}

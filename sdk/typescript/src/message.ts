// NATS messages: publishing to a stream, and calling a service.

import { fieldText } from "./engine.ts";
import { FrameReader, FrameWriter } from "./frame.ts";
import { callHost, wholeMs } from "./host.ts";
import { queueTask } from "./loop.ts";
import { type Content, encodeContent, Payload } from "./payload.ts";

enum Tag {
  subject = 1,
  header,
  data,
  cause,
  timeout,
}

/** A NATS message to send. */
export type Message = Content & {
  subject: string;
  /** Names keep their case. None may start with "Nats-". */
  headers?: Readonly<Record<string, string | readonly string[]>>;
};

/** The reply to a call, whose `data` is a `T`. */
export class Reply<T = unknown> extends Payload<T> {
  get subject(): string {
    return fieldText(this.frame, Tag.subject);
  }

  /** The values of each header, by its name as the service wrote it. */
  get headers(): Readonly<Record<string, readonly string[]>> {
    const headers: Record<string, string[]> = Object.create(null);
    for (const reader = new FrameReader(this.frame); reader.find(Tag.header); ) {
      const [name, value] = reader.pair();
      headers[name] ??= [];
      headers[name].push(value);
    }
    return headers;
  }

  /** Returns the first value of a header, whatever the case of its name. */
  header(name: string): string | undefined {
    return Object.entries(this.headers).find(([other]) => other.toLowerCase() === name.toLowerCase())?.[1][0];
  }

  toJSON(): Record<string, unknown> {
    return { subject: this.subject, headers: this.headers, text: this.text };
  }

  protected get bodyTag(): number {
    return Tag.data;
  }

  protected undecodable(why: string): Error {
    return new Error(`cannot decode the reply: ${why}`);
  }
}

/** The error that a NATS micro service has put into its reply. */
export class ServiceError extends Error {
  /** The service's own code, such as "404". */
  readonly code: string;
  readonly description: string;
  readonly reply: Reply;

  constructor(code: string, description: string, reply: Reply) {
    super(`the service replied with the error ${code}: ${description}`);
    this.name = "ServiceError";
    this.code = code;
    this.description = description;
    this.reply = reply;
  }
}

/** Queues a message for the stream that takes its subject, which `allow_publish` must match. It is stored only if the handler succeeds. */
export async function publish(message: Message): Promise<void> {
  publishFor(undefined, message);
}

export function publishFor(cause: number | undefined, message: Message): void {
  callHost("publish", writeMessage(message).number(Tag.cause, cause));
}

/**
 * Sends a request, whose subject `allow_call` must match, and waits for the reply until `timeoutMs`
 * or the handler's time limit. It rejects with a HostError or a ServiceError.
 */
export async function call<T = unknown>(message: Message & { timeoutMs?: number }): Promise<Reply<T>> {
  const request = writeMessage(message).number(Tag.timeout, wholeMs("timeoutMs", message.timeoutMs));
  const reply = new Reply<T>(await queueTask("the network", () => callHost("call", request)));
  const code = reply.header("Nats-Service-Error-Code") ?? "";
  const description = reply.header("Nats-Service-Error") ?? "";
  if (code !== "" || description !== "") throw new ServiceError(code, description, reply);
  return reply;
}

function writeMessage(message: Message): FrameWriter {
  const frame = new FrameWriter().text(Tag.subject, message.subject).bytes(Tag.data, encodeContent(message));
  const headers = message.headers ?? {};
  if (Symbol.iterator in headers)
    throw new TypeError("the headers of a message must be a plain object; convert them with Object.fromEntries");
  for (const [name, values] of Object.entries(headers)) {
    for (const value of [values ?? []].flat()) frame.pair(Tag.header, name, value);
  }
  return frame;
}

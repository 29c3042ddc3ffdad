import { Failure, Kind, Result } from "./failure";
import { FrameReader, FrameWriter } from "./frame";
import { Headers } from "./headers";
import { call as callHost, negativeTimeout } from "./host";
import * as imports from "./imports";

export const enum MessageTag { Subject = 1, Header, Data, Cause, Timeout }

/** A NATS message. */
export class Message {
  /** A handler may set none that starts with "Nats-". */
  headers: Headers = new Headers();

  constructor(public subject: string, public data: Uint8Array = new Uint8Array(0)) {}
}

/** The error that a NATS micro service has put into its reply. Its kind is Kind.Service. */
export class ServiceFailure extends Failure {
  /** The code is the service's own, such as "404". */
  constructor(readonly code: string, readonly description: string, readonly reply: Message) {
    super(Kind.Service, "the service replied with the error " + code + ": " + description);
  }
}

/**
 * Queues a message for the stream that takes its subject, which the reactor's allow_publish
 * must match. It is stored only if the handler returns null, before the Ack. A batch handler
 * uses Batch.publish instead.
 */
export function publish(message: Message): Failure | null {
  return sendPublish(new FrameWriter(), message);
}

/** Adds the message to frame, and sends it. */
export function sendPublish(frame: FrameWriter, message: Message): Failure | null {
  return callHost(imports.publish, addMessage(frame, message)).failure;
}

/**
 * Sends a NATS request, whose subject the reactor's allow_call must match, and returns the
 * reply. After timeoutMs the failure is Kind.Unavailable; with 0, only the event's time limit
 * applies. If nothing listens, it is Kind.NoResponders. If the reply has the error headers of
 * a NATS micro service, it is a ServiceFailure.
 */
export function call(request: Message, timeoutMs: i64 = 0): Result<Message> {
  if (timeoutMs < 0) return Result.failed<Message>(negativeTimeout());
  const sent = callHost(imports.call, addMessage(new FrameWriter().number(MessageTag.Timeout, timeoutMs), request));
  const failure = sent.failure;
  if (failure) return Result.failed<Message>(failure);

  const reply = parseMessage(sent.value);
  const code = reply.headers.get("Nats-Service-Error-Code");
  const description = reply.headers.get("Nats-Service-Error");
  if (code == "" && description == "") return Result.ok(reply);
  return Result.failed<Message>(new ServiceFailure(code, description, reply));
}

function addMessage(frame: FrameWriter, message: Message): FrameWriter {
  frame.text(MessageTag.Subject, message.subject);
  const headers = message.headers.entries;
  for (let i = 0; i < headers.length; i++) frame.pair(MessageTag.Header, headers[i].key, headers[i].value);
  return frame.bytes(MessageTag.Data, message.data);
}

function parseMessage(frame: Uint8Array): Message {
  const message = new Message("");
  for (const field = new FrameReader(frame); field.next(); ) {
    switch (field.tag) {
      case MessageTag.Subject: message.subject = field.text(); break;
      case MessageTag.Header: message.headers.add(field.pairKey(), field.pairValue()); break;
      case MessageTag.Data: message.data = field.bytes(); break;
    }
  }
  return message;
}

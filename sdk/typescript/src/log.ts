// Lines in the host's log.

import { call, mapStack } from "./engine.ts";
import { FrameWriter } from "./frame.ts";
import { show } from "./inspect.ts";

enum Tag {
  level = 1,
  message,
  attribute,
}

/** Text is cut to this many characters, so that the host does not refuse a huge line outright. The host cuts it further. */
export const maxTextLength = 16 << 10;

type Attributes = Readonly<Record<string, unknown>>;

function write(level: number, message: string, attributes: Attributes | undefined): void {
  const frame = new FrameWriter().number(Tag.level, level).text(Tag.message, show(message).slice(0, maxTextLength));
  if (attributes !== undefined) {
    for (const key of Object.keys(attributes))
      frame.pair(Tag.attribute, key, show(attributes[key]).slice(0, maxTextLength));
  }
  // The host drops a line that is over the guest's limit, and reports that itself.
  call("log", frame.finish());
}

/** Writes lines with attributes to the host's log. Values are formatted as by console.log. */
export const log = {
  debug: (message: string, attributes?: Attributes): void => write(-4, message, attributes),
  info: (message: string, attributes?: Attributes): void => write(0, message, attributes),
  warn: (message: string, attributes?: Attributes): void => write(4, message, attributes),
  error: (message: string, attributes?: Attributes): void => write(8, message, attributes),
};

/** Returns the places in the user's files where an error was made, innermost first. */
export function placesOf(error: Error | undefined): string[] {
  const lines = mapStack(String(error?.stack ?? "")).split("\n");
  return lines.map((line) => line.trim()).filter((line) => line.startsWith("at ") && !line.endsWith("(native)"));
}

/** Returns the attribute `stack` for an error, if it has one. */
export function stackOf(error: unknown): Attributes | undefined {
  const places = error instanceof Error ? placesOf(error) : [];
  return places.length === 0 ? undefined : { stack: places.join(", ") };
}

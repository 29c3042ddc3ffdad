// Maps places in the bundle to the files that it was made from.

/** Where the code of the bundle comes from. bundle.mjs makes it. */
export interface Origins {
  /** The files' names. Those of the SDK are empty. */
  files: string[];
  /**
   * Four numbers for each place where the origin changes, in order: the line and column in the
   * bundle, the file's index, and the line in that file. Lines and columns start at 1.
   */
  places: Uint32Array;
}

const frame = /^ +at (?:(.*) \()?(?:bundle\.js:(\d+):(\d+)|prelude\.js:\d+:\d+|native)\)?$/;

/** Returns "file:line", or "" for a place in the SDK or in the bundler's own code. */
function originOf({ files, places }: Origins, line: number, column: number): string {
  const at = (index: number): number => places[index] ?? 0;
  let low = 0;
  let high = places.length / 4;
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((at(4 * middle) - line || at(4 * middle + 1) - column) <= 0) low = middle + 1;
    else high = middle;
  }
  const file = low > 0 && files[at(4 * low - 2)];
  return file ? `${file}:${at(4 * low - 1)}` : "";
}

/** Rewrites the frames in a text, and drops those that have no origin. */
export function mapFrames(origins: Origins, text: string): string {
  const lines: string[] = [];
  for (const line of text.split("\n")) {
    const match = frame.exec(line);
    if (!match) {
      lines.push(line);
      continue;
    }
    const [, name, row, column] = match;
    const origin = row && originOf(origins, Number(row), Number(column));
    if (origin) lines.push(name && name !== "<anonymous>" ? `    at ${name} (${origin})` : `    at ${origin}`);
  }
  return lines.join("\n");
}

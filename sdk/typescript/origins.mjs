// Reduces a source map to the table that src/stack.ts reads.

import { decode } from "@jridgewell/sourcemap-codec";

/**
 * @param {{ sources: string[], mappings: string }} map
 * @param {(source: string) => string} nameOf returns "" for a file that stacks leave out
 * @returns {{ files: string[], base64Places: string }}
 */
export function originsOf(map, nameOf) {
  const names = map.sources.map(nameOf);
  const files = [...new Set(["", ...names])];
  const indexes = names.map((name) => files.indexOf(name));
  /** @type {number[]} */
  const places = [];
  /** @type {(line: number, column: number, file: number, origin: number) => void} */
  const add = (line, column, file, origin) => {
    if (file !== places.at(-2) || origin !== places.at(-1)) places.push(line, column, file, origin);
  };
  decode(map.mappings).forEach((segments, line) => {
    if (segments.length === 0) add(line + 1, 0, 0, 0);
    segments.forEach(([column, source, origin = 0], i) => {
      const file = source === undefined ? 0 : indexes[source];
      add(line + 1, i === 0 ? 0 : column + 1, file, file && origin + 1);
    });
  });
  const bytes = Buffer.alloc(4 * places.length);
  for (const [i, number] of places.entries()) bytes.writeUInt32LE(number, 4 * i);
  return { files, base64Places: bytes.toString("base64") };
}

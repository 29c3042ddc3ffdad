// Writes and reads multipart/form-data.

import { building } from "../engine.ts";
import { decodeText, encodeText } from "../text.ts";
import { bytesOf, File } from "./blob.ts";
import { type Bytes, concatBytes } from "./bytes.ts";
import { FormData } from "./formdata.ts";
import { engineCrypto } from "./native.ts";

function withCRLF(text: string): string {
  return text.replace(/\r\n|\r|\n/g, "\r\n");
}

function escapeName(name: string): string {
  return name.replace(/["\r\n]/g, encodeURIComponent);
}

/** Returns the body and its Content-Type. */
export function writeMultipart(form: FormData): [body: Bytes, type: string] {
  // A build has no randomness, and no data from events that could contain the boundary.
  const boundary = `rita-${building ? "form-data-of-top-level-code" : engineCrypto.randomUUID()}`;
  const parts: Uint8Array[] = [];
  for (const [name, value] of form) {
    const head = `--${boundary}\r\nContent-Disposition: form-data; name="${escapeName(withCRLF(name))}"`;
    if (typeof value === "string") {
      parts.push(encodeText(`${head}\r\n\r\n${withCRLF(value)}\r\n`));
    } else {
      const type = value.type || "application/octet-stream";
      parts.push(
        encodeText(`${head}; filename="${escapeName(value.name)}"\r\nContent-Type: ${type}\r\n\r\n`),
        bytesOf(value),
        encodeText("\r\n"),
      );
    }
  }
  parts.push(encodeText(`--${boundary}--\r\n`));
  return [concatBytes(parts), `multipart/form-data; boundary=${boundary}`];
}

/** Returns a parameter of a header's value, such as the boundary of a Content-Type. */
function parameter(header: string, name: string): string | undefined {
  for (const [, key, quoted, rest, bare] of header.matchAll(/;\s*([^\s=;]+)=(?:"([^"]*)"([^\s;]*)|([^\s;]*))/g)) {
    if (rest) malformed(`its parameter ${key} has a quotation mark that is not written as %22`);
    if (key.toLowerCase() === name) return (quoted ?? bare).replace(/%(22|0D|0A)/gi, decodeURIComponent);
  }
  return undefined;
}

function malformed(problem: string): never {
  throw new TypeError(`the multipart body is malformed: ${problem}`);
}

function indexOf(bytes: Uint8Array, text: string, from: number): number {
  const wanted = encodeText(text);
  for (let at = bytes.indexOf(wanted[0], from); at >= 0; at = bytes.indexOf(wanted[0], at + 1)) {
    if (wanted.every((byte, i) => bytes[at + i] === byte)) return at;
  }
  return -1;
}

export function readMultipart(body: Uint8Array, contentType: string): FormData {
  const delimiter = `\r\n--${parameter(contentType, "boundary") || malformed("its Content-Type has no boundary")}`;
  // The line break lets the first boundary be found like the others.
  const bytes = concatBytes([encodeText("\r\n"), body]);
  const form = new FormData();
  for (let at = indexOf(bytes, delimiter, 0); at >= 0; ) {
    const start = at + delimiter.length;
    if (decodeText(bytes, start, Math.min(start + 2, bytes.length)) === "--") return form;
    at = indexOf(bytes, delimiter, start);
    if (at >= 0) readPart(form, bytes.subarray(start, at));
  }
  return malformed("it has no closing boundary");
}

function readPart(form: FormData, part: Uint8Array): void {
  const headEnd = indexOf(part, "\r\n\r\n", 0);
  if (headEnd < 0) malformed("a part has no empty line after its headers");
  const head = decodeText(part, 0, headEnd);
  const disposition = /^content-disposition:(.*)/im.exec(head)?.[1] ?? "";
  const name = parameter(disposition, "name") ?? malformed("a part has no name");
  const filename = parameter(disposition, "filename");
  const type = /^content-type:(.*)/im.exec(head)?.[1]?.trim() ?? "text/plain";
  let value = part.subarray(headEnd + 4);
  if (/^content-transfer-encoding:\s*base64\s*$/im.test(head)) value = Uint8Array.fromBase64(decodeText(value));
  form.append(
    name,
    filename === undefined ? decodeText(value, 0, value.length) : new File([value], filename, { type }),
  );
}

import { Blob, File } from "./blob.ts";
import { setTag } from "./tag.ts";

export type FormDataEntryValue = string | File;

type Entry = [name: string, value: FormDataEntryValue];

function newEntry(name: string, value: string | Blob, filename: string | undefined): Entry {
  const key = `${name}`.toWellFormed();
  if (!(value instanceof Blob)) {
    if (filename !== undefined) throw new TypeError(`the field ${key} has a file name, so its value must be a Blob`);
    return [key, `${value}`.toWellFormed()];
  }
  if (!(value instanceof File)) return [key, new File([value], filename ?? "blob", { type: value.type })];
  return [key, filename === undefined ? value : new File([value], filename, value)];
}

export class FormData {
  #entries: Entry[] = [];

  append(name: string, value: string | Blob, filename?: string): void {
    this.#entries.push(newEntry(name, value, filename));
  }

  /** Replaces the first field with this name, and removes the others. */
  set(name: string, value: string | Blob, filename?: string): void {
    const entry = newEntry(name, value, filename);
    const first = this.#entries.findIndex(([other]) => other === entry[0]);
    this.delete(entry[0]);
    this.#entries.splice(first < 0 ? this.#entries.length : first, 0, entry);
  }

  delete(name: string): void {
    this.#entries = this.#entries.filter(([other]) => other !== `${name}`);
  }

  has(name: string): boolean {
    return this.get(name) !== null;
  }

  get(name: string): FormDataEntryValue | null {
    return this.getAll(name)[0] ?? null;
  }

  getAll(name: string): FormDataEntryValue[] {
    return this.#entries.filter(([other]) => other === `${name}`).map(([, value]) => value);
  }

  forEach(callback: (value: FormDataEntryValue, name: string, form: FormData) => void, thisArg?: unknown): void {
    for (const [name, value] of this.entries()) callback.call(thisArg, value, name, this);
  }

  entries(): IteratorObject<[string, FormDataEntryValue], undefined> {
    return this.#entries.values().map(([name, value]): Entry => [name, value]);
  }

  keys(): IteratorObject<string, undefined> {
    return this.entries().map(([name]) => name);
  }

  values(): IteratorObject<FormDataEntryValue, undefined> {
    return this.entries().map(([, value]) => value);
  }

  [Symbol.iterator](): IteratorObject<[string, FormDataEntryValue], undefined> {
    return this.entries();
  }
}

setTag(FormData, "FormData");

import { Attr } from "./log";

/** HTTP or NATS headers, in order. Names are case-insensitive. */
export class Headers {
  /** One for each value. */
  entries: Attr[] = [];

  /** Returns the first value of a header, or "". */
  get(name: string): string {
    const values = this.values(name);
    return values.length > 0 ? values[0] : "";
  }

  values(name: string): string[] {
    const values: string[] = [];
    for (let i = 0; i < this.entries.length; i++) {
      if (sameName(this.entries[i].key, name)) values.push(this.entries[i].value);
    }
    return values;
  }

  /** Replaces the values of a header. */
  set(name: string, value: string): Headers {
    for (let i = this.entries.length - 1; i >= 0; i--) {
      if (sameName(this.entries[i].key, name)) this.entries.splice(i, 1);
    }
    return this.add(name, value);
  }

  /** Appends a value to those of a header. */
  add(name: string, value: string): Headers {
    this.entries.push(new Attr(name, value));
    return this;
  }
}

// Names are ASCII, and toLowerCase would bring Unicode's tables into the module.
export function sameName(a: string, b: string): bool {
  if (a.length != b.length) return false;
  for (let i = 0; i < a.length; i++) {
    if (lower(a.charCodeAt(i)) != lower(b.charCodeAt(i))) return false;
  }
  return true;
}

function lower(code: i32): i32 {
  return code >= 0x41 && code <= 0x5a ? code | 0x20 : code;
}

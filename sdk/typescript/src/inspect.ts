// Any value as one line of text, for logs and reasons.

const maxDepth = 4;
const maxItems = 100;

/** Returns a string as it is, and any other value much as Node.js prints it. It never throws. */
export function show(value: unknown): string {
  return typeof value === "string" ? value : inspect(value, []);
}

function inspect(value: unknown, parents: readonly object[]): string {
  switch (typeof value) {
    case "string":
      return JSON.stringify(value);
    case "bigint":
      return parents.length > 0 ? `${value}n` : String(value);
    case "function":
      return `[Function ${value.name || "(anonymous)"}]`;
    case "object":
      if (value === null) return "null";
      if (parents.includes(value)) return "[Circular]";
      try {
        return inspectObject(value, [...parents, value]);
      } catch {
        return "[unreadable]";
      }
    default:
      return String(value);
  }
}

function inspectObject(value: object, path: readonly object[]): string {
  if (value instanceof Date) return value.toJSON() ?? "Invalid Date";
  if (value instanceof RegExp) return String(value);
  // The bundler may rename a class, and leaves its tag alone.
  const kind: string =
    Reflect.get(value, Symbol.toStringTag) ?? Object.getPrototypeOf(value)?.constructor?.name ?? "Object";
  if (path.length > maxDepth) return `[${kind}]`;
  const prefix = kind === "Object" || kind === "Array" ? "" : `${kind} `;
  const item = (inner: unknown): string => inspect(inner, path);

  if (value instanceof Error)
    return value.cause === undefined ? String(value) : `${value} (cause: ${item(value.cause)})`;
  if (value instanceof ArrayBuffer) return `${prefix}{ byteLength: ${value.byteLength} }`;
  if (value instanceof Map) return `${prefix}{${list(value, ([key, inner]) => `${item(key)} => ${item(inner)}`)}}`;
  if ("toJSON" in value && typeof value.toJSON === "function") return prefix + item(value.toJSON());
  // Reading an iterator would use it up.
  if (Symbol.iterator in value && !("next" in value)) return `${prefix}[${list(value as Iterable<unknown>, item)}]`;
  return `${prefix}{${list(Object.keys(value), (key) => {
    const property = Object.getOwnPropertyDescriptor(value, key);
    return `${/^[\w$]+$/.test(key) ? key : JSON.stringify(key)}: ${property?.get ? "[Getter]" : item(property?.value)}`;
  })}}`;
}

function list<T>(items: Iterable<T>, format: (item: T) => string): string {
  const parts: string[] = [];
  for (const item of items) {
    if (parts.length === maxItems) {
      parts.push("…");
      break;
    }
    parts.push(format(item));
  }
  return parts.length === 0 ? "" : ` ${parts.join(", ")} `;
}

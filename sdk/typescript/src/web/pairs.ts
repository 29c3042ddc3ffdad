/** What the constructors of Headers and URLSearchParams take. */
export type Pairs = Iterable<readonly string[]> | Record<string, string>;

/** Appends each name and value of `init` to `target`. */
export function appendPairs(target: { append(name: string, value: string): void }, init: Pairs): void {
  if (typeof init !== "object" || init === null)
    throw new TypeError("expected an object, or a list of [name, value] pairs");
  if (!(Symbol.iterator in init)) {
    for (const name of Object.keys(init)) target.append(name, init[name]);
    return;
  }
  for (const pair of init) {
    const items = typeof pair === "object" ? [...pair] : [];
    if (items.length !== 2) throw new TypeError("each item of the list must be a [name, value] pair");
    target.append(items[0], items[1]);
  }
}

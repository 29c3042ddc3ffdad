// The engine has no Intl, and ignores the options of the methods that would use it. A time in
// the wrong zone or a price with no currency must not go out in silence, so options are refused.

function refuseOptions(prototype: object, names: string[], position: number): void {
  for (const name of names) {
    const plain = Reflect.get(prototype, name) as (...args: unknown[]) => unknown;
    Reflect.set(prototype, name, function (this: unknown, ...args: unknown[]): unknown {
      if (args[position] === undefined) return plain.apply(this, args);
      throw new RangeError(
        `${name} takes no options here, as there is no Intl; write the format out, or use a package that needs none`,
      );
    });
  }
}

refuseOptions(Date.prototype, ["toLocaleString", "toLocaleDateString", "toLocaleTimeString"], 1);
refuseOptions(Number.prototype, ["toLocaleString"], 1);
refuseOptions(String.prototype, ["localeCompare"], 2);

/** Makes Object.prototype.toString name the class, which is how many packages recognise a web type. */
export function setTag(type: { prototype: object }, name: string): void {
  Object.defineProperty(type.prototype, Symbol.toStringTag, { value: name, configurable: true });
}

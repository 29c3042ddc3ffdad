// The cases name the lines of this file.

interface Stock {
  count: number;
}

export async function reserve(stock: Stock): Promise<void> {
  await null;
  check(stock);
}

function check(stock: Stock): void {
  if (stock.count < 1) throw new RangeError("out of stock");
}

export function remindLate(): void {
  setTimeout(() => {}, 3_600_000);
}

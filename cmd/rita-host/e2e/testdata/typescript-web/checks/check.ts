/** Named checks. Each must give the same result under Node and in the sandbox. */
export type Checks = Record<string, (origin: string) => unknown>;

/** Returns the result, or the name of the error. Messages differ between runtimes. */
export async function attempt(action: () => unknown): Promise<unknown> {
  try {
    return await action();
  } catch (error) {
    return `threw ${(error as Error).name}`;
  }
}

export function attempts(...actions: (() => unknown)[]): Promise<unknown[]> {
  return Promise.all(actions.map(attempt));
}

export function utf8(text: string): Uint8Array<ArrayBuffer> {
  return new TextEncoder().encode(text);
}

export function hex(data: ArrayBuffer | Uint8Array): string {
  return Array.from(new Uint8Array(data), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

export function streamOf<T>(...chunks: T[]): ReadableStream<T> {
  return new ReadableStream<T>({
    start(controller) {
      for (const chunk of chunks) controller.enqueue(chunk);
      controller.close();
    },
  });
}

export async function collect<T>(stream: AsyncIterable<T> | null): Promise<T[]> {
  const chunks: T[] = [];
  for await (const chunk of stream ?? []) chunks.push(chunk);
  return chunks;
}

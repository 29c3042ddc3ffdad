import { bodies } from "./bodies.ts";
import { webCrypto } from "./crypto.ts";
import { events } from "./events.ts";
import { requests } from "./fetch.ts";
import { values } from "./values.ts";

/** Returns the JSON of each check's result. `origin` is that of the mock. */
export async function runChecks(origin: string): Promise<Record<string, string>> {
  const results: Record<string, string> = {};
  for (const [name, check] of Object.entries({ ...values, ...events, ...bodies, ...requests, ...webCrypto })) {
    try {
      results[name] = JSON.stringify(await check(origin));
    } catch (error) {
      results[name] = `failed: ${error}`;
    }
  }
  return results;
}

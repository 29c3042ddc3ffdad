import { sampleForm } from "./bodies.ts";
import { attempt, attempts, type Checks, collect, hex, streamOf, utf8 } from "./check.ts";

const everyByte = Uint8Array.from({ length: 256 }, (_, i) => i);

/** Returns the request as the mock saw it. */
async function echo(origin: string, init: RequestInit): Promise<unknown> {
  return (await fetch(`${origin}/echo?q=é x#fragment`, init)).json();
}

export const requests: Checks = {
  "fetch sends each body": (origin) =>
    Promise.all(
      [
        "héllo",
        "",
        everyByte,
        new URLSearchParams({ a: "1 2" }),
        new Blob(["b"], { type: "a/b" }),
        sampleForm(),
        streamOf(utf8("s"), everyByte),
      ].map((body) => echo(origin, { method: "POST", body, duplex: "half" })),
    ),
  "fetch sends headers": (origin) =>
    echo(origin, {
      method: "PATCH",
      body: "{}",
      headers: [
        ["X-Tag", "a"],
        ["x-tag", "b"],
        ["Content-Type", "application/json"],
      ],
    }),
  "fetch sends what it had when called": async (origin) => {
    const body = utf8("before");
    const headers = new Headers({ "x-tag": "before" });
    const reply = echo(origin, { method: "PUT", body, headers });
    body.fill(0);
    headers.set("x-tag", "after");
    return reply;
  },
  "fetch takes a Request": async (origin) => {
    const request = new Request(`${origin}/echo`, { method: "DELETE", body: "x" });
    return [await (await fetch(request)).json(), request.bodyUsed, await attempt(() => fetch(request))];
  },
  "a response has its parts": async (origin) => {
    const response = await fetch(`${origin}/binary#fragment`);
    const { headers } = response;
    return [
      [response.status, response.ok, response.type, response.url, headers.get("X-Reply"), headers.getSetCookie()],
      [
        hex(await response.clone().bytes()),
        await response.clone().text(),
        (await collect(response.body)).map(hex).join(""),
      ],
    ];
  },
  "a body that fails its integrity is refused": (origin) =>
    attempt(() => fetch(`${origin}/binary`, { integrity: "sha256-AAAA" } as RequestInit)),
  "some responses have no body": async (origin) => [
    (await fetch(`${origin}/status/204`)).body,
    (await fetch(`${origin}/binary`, { method: "HEAD" })).body,
    await (await fetch(`${origin}/status/500`)).text(),
  ],
  "redirects have three modes": (origin) =>
    attempts(
      ...(["follow", "manual", "error"] as const).map((redirect) => async () => {
        const response = await fetch(`${origin}/status/307`, { method: "POST", body: "kept", redirect });
        return [response.status, response.headers.get("location"), await response.text()];
      }),
    ),
  "network failures are TypeErrors": async (origin) => {
    const cut = await fetch(`${origin}/cut`);
    return [
      cut.status,
      await cut.text().catch(String),
      await fetch(`${origin}/drop`, { method: "POST" }).catch(String),
    ];
  },
  "a deadline ends a request": async (origin) => [
    await attempt(() => fetch(`${origin}/hang`, { signal: AbortSignal.timeout(5) })),
    await attempt(() => {
      const timeout = AbortSignal.timeout(5);
      // Node 20 may collect a timeout that only `any` refers to.
      timeout.addEventListener("abort", () => {});
      return fetch(`${origin}/hang`, {
        signal: AbortSignal.any([AbortSignal.timeout(3_600_000), AbortSignal.any([timeout])]),
      });
    }),
    (await fetch(`${origin}/status/200`, { signal: AbortSignal.timeout(3_600_000) })).status,
  ],
  "an abort is seen": (origin) => {
    const abortedBy = (schedule: (abort: () => void) => void, init?: RequestInit) => (): Promise<Response> => {
      const controller = new AbortController();
      const response = fetch(`${origin}/slow`, { ...init, signal: controller.signal });
      schedule(() => controller.abort());
      return response;
    };
    return attempts(
      () => fetch(`${origin}/hang`, { signal: AbortSignal.abort(new RangeError()) }),
      abortedBy((abort) => abort()),
      abortedBy((abort) => setTimeout(abort, 5)),
      abortedBy((abort) => setTimeout(abort, 5), { method: "POST", body: new ReadableStream(), duplex: "half" }),
    );
  },
};

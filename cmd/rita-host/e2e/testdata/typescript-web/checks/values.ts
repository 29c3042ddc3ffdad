import { attempts, type Checks, collect, hex, streamOf, utf8 } from "./check.ts";

export const values: Checks = {
  "globals name their class": () => [
    [new URL("http://a"), new URLSearchParams(), new Headers(), new Response(), new Request("http://a")].map((value) =>
      Object.prototype.toString.call(value),
    ),
    [new Blob(), new File([], "a"), new FormData(), AbortSignal.abort(), new Event("a"), streamOf()].map((value) =>
      Object.prototype.toString.call(value),
    ),
  ],

  "URL parses": () =>
    attempts(
      () => new URL("../x y?é#b", new URL("http://Bücher.example:80/a/b/")),
      () => new URL("http://a/\ud800"),
      () => new URL("/relative"),
      () => [URL.canParse("x"), URL.canParse("x", "http://a"), URL.parse("x"), URL.parse("http://a")?.origin],
    ),
  "searchParams is live": () => {
    const url = new URL("http://a/?b=1&a=2&b=3#end");
    const params = url.searchParams;
    const steps = [
      () => params.append("c", "x y&é"),
      () => params.sort(),
      () => params.delete("b", "1"),
      () => params.set("a", "~*"),
      () => Object.assign(url, { search: "??z=%20" }),
      () => Object.assign(url, { href: "http://b/?y" }),
      () => params.delete("y"),
    ];
    return steps.map((step) => {
      step();
      return [url.href, [...params], params.size, params === url.searchParams];
    });
  },
  "URLSearchParams takes each form": () =>
    attempts(
      () => `${new URLSearchParams({ a: "1", "b c": "😀".slice(0, 1) })}`,
      () => `${new URLSearchParams(new Map([["a", "\0+"]]))}`,
      () => `${new URLSearchParams(new URLSearchParams("?a=1&a=2"))}`,
      () => [...new URLSearchParams("a=%ff&b=%&&c&=d+e")],
      () => new URLSearchParams([["alone"]]),
    ),

  "Headers sort and join": () => {
    const headers = new Headers([
      ["B", "1"],
      ["a", " 2\t"],
      ["b", "3"],
      ["Set-Cookie", "x"],
      ["set-cookie", "y"],
    ]);
    const copy = new Headers(headers);
    copy.append("b", "4");
    copy.set("A", "5");
    copy.delete("SET-COOKIE");
    return [
      [...headers],
      [...copy.keys()],
      [...copy.values()],
      headers.getSetCookie(),
      headers.get("none"),
      headers.has("A"),
    ];
  },
  "Headers check their input": () =>
    attempts(
      () => [...new Headers(new Map([["a", "1"]]))],
      () => new Headers({ "a b": "1" }),
      () => new Headers({ a: "1\r\nb: 2" }),
      () => new Headers().get(""),
    ),

  "text is encoded and decoded": () => {
    const decoder = new TextDecoder();
    return attempts(
      () => hex(utf8("a\ud800😀\0é")),
      () => new TextEncoder().encodeInto("a😀é", new Uint8Array(6)),
      () => decoder.decode(Uint8Array.of(0xef, 0xbb, 0xbf, 0x61, 0xff, 0xe2, 0x82, 0xed, 0xa0, 0x80)),
      () => decoder.decode(Uint8Array.of(0xe2, 0x82), { stream: true }) + decoder.decode(Uint8Array.of(0xac)),
      () => new TextDecoder("utf-16le").decode(Uint8Array.of(0xe9, 0)),
      () => new TextDecoder("utf-8", { fatal: true }).decode(Uint8Array.of(0xff)),
    );
  },
  "text streams join split characters": async () => [
    (await collect(streamOf("a\ud83d", "\ude00", "\ud83d").pipeThrough(new TextEncoderStream()))).map(hex),
    await collect(
      streamOf<BufferSource>(Uint8Array.of(0xe2), Uint8Array.of(0x82, 0xac, 0xe2)).pipeThrough(new TextDecoderStream()),
    ),
  ],
  "streams pipe": async () => {
    const written: number[] = [];
    await streamOf(1, 2)
      .pipeThrough(
        new TransformStream<number, number>({ transform: (chunk, controller) => controller.enqueue(chunk * 2) }),
      )
      .pipeTo(new WritableStream({ write: (chunk) => void written.push(chunk) }));
    return written;
  },
  "atob and btoa": () =>
    attempts(
      () => btoa("é\0"),
      () => atob(" YQ "),
      () => btoa("€"),
      () => atob("*"),
    ),

  "structuredClone copies": async () => {
    const shared = { a: 1 };
    const value = {
      shared,
      map: new Map([[shared, new Set([shared])]]),
      date: new Date(5),
      pattern: /a/gi,
      view: Uint16Array.of(1, 2, 3).subarray(1),
      error: new RangeError("far", { cause: shared }),
      boxed: Object(2n) as object,
      blob: new Blob(["b"], { type: "a/b" }),
      parsed: JSON.parse('{"__proto__":{"admin":true}}') as object,
      self: {},
    };
    value.self = value;
    const copy = structuredClone(value);
    return [
      [
        copy.self === copy,
        copy.shared !== shared,
        copy.map.get(copy.shared)?.has(copy.shared),
        copy.error.cause === copy.shared,
      ],
      [
        copy.date,
        `${copy.pattern}`,
        [...copy.view],
        copy.view.byteOffset,
        `${copy.error}`,
        typeof copy.boxed,
        `${copy.boxed}`,
      ],
      [copy.blob.type, await copy.blob.text(), copy.parsed, "admin" in copy.parsed],
    ];
  },
  "structuredClone transfers and refuses": () => {
    const buffer = new ArrayBuffer(2);
    return attempts(
      () => [structuredClone(buffer, { transfer: [buffer] }).byteLength, buffer.byteLength],
      ...[{ attempts }, Symbol(), new WeakMap(), Promise.resolve()].map((value) => () => structuredClone(value)),
    );
  },
};

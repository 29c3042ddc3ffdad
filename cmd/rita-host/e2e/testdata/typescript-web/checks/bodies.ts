import { attempt, attempts, type Checks, collect, hex, streamOf, utf8 } from "./check.ts";

const url = "http://a.example/";

export function sampleForm(): FormData {
  const form = new FormData();
  form.append("note", "one\ntwo é");
  form.append('a"b', "");
  form.append("note", "--\r\n--");
  form.append("upload", new Blob([Uint8Array.of(0, 0xff, 13, 10, 45, 45)], { type: "image/png" }), "grün.png");
  form.append("plain", new Blob(["x"]));
  return form;
}

function describe(form: FormData): Promise<unknown[]> {
  return Promise.all(
    [...form].map(async ([name, value]) =>
      typeof value === "string" ? [name, value] : [name, value.name, value.type, hex(await value.arrayBuffer())],
    ),
  );
}

export const bodies: Checks = {
  "Blob and File": async () => {
    const part = Uint8Array.of(0x61, 0x62, 0x63);
    const blob = new Blob(["é", part.subarray(1), new Blob([part.buffer])], { type: "Text/Plain" });
    part.fill(0);
    (await blob.bytes()).fill(0);
    const file = new File([blob], "a.txt", { lastModified: 7 });
    return [
      blob.size,
      blob.type,
      await blob.slice(-4, -1).text(),
      (await collect(blob.stream())).map(hex).join(""),
      file.name,
      file.type,
      file.lastModified,
      await file.text(),
    ];
  },
  "FormData is edited": () => {
    const form = sampleForm();
    const before = [form.getAll("note"), form.has("none"), form.get("none")];
    form.set("note", "only");
    form.set("new", new File(["f"], "f.txt"));
    form.delete("upload");
    return describe(form).then((after) => [before, after]);
  },
  "forms are read back": () =>
    attempts(
      async () => describe(await new Response(sampleForm()).formData()),
      async () => describe(await new Response(new URLSearchParams({ a: "é &" })).formData()),
      () => new Response("a=1").formData(),
      () => new Response("--b\r\nx", { headers: { "content-type": "multipart/form-data; boundary=b" } }).formData(),
    ),
  "parts of other writers": () =>
    attempts(
      ...['name="a"\r\nContent-Transfer-Encoding: base64', 'name="a\\"b"'].map((head) => async () => {
        const body = `--b\r\nContent-Disposition: form-data; ${head}\r\n\r\naGk=\r\n--b--\r\n`;
        const headers = { "content-type": "multipart/form-data; boundary=b" };
        return [...(await new Response(body, { headers }).formData())];
      }),
    ),
  "each body implies its type": () =>
    Promise.all(
      [
        "\ufeffé",
        utf8("abc").subarray(1),
        utf8("abc").buffer,
        new Blob(["b"], { type: "a/b" }),
        new URLSearchParams("a=1"),
        streamOf(utf8("s"), utf8("t")),
        null,
      ].map(async (body) => {
        const response = new Response(body);
        return [
          response.headers.get("content-type"),
          hex(await response.clone().arrayBuffer()),
          (await response.clone().blob()).type.toLowerCase(),
          await response.text(),
          response.bodyUsed,
        ];
      }),
    ),
  "a body is read once": async () => {
    const [read, streamed, locked] = [new Response("1"), new Response("2"), new Response("3")];
    locked.body?.getReader();
    return [
      [await read.json(), await attempt(() => read.text()), await attempt(() => read.clone()), read.body?.locked],
      [
        Object.is(streamed.body, streamed.body),
        streamed.bodyUsed,
        (await collect(streamed.body)).map(hex),
        streamed.bodyUsed,
        await attempt(() => streamed.text()),
      ],
      [locked.bodyUsed, await attempt(() => locked.text())],
    ];
  },
  "Response is constructed": () =>
    attempts(
      async () => {
        const response = Response.json({ a: 1 }, { status: 404, statusText: "Gone" });
        return [
          response.ok,
          response.status,
          response.statusText,
          response.type,
          response.url,
          [...response.headers],
          await response.text(),
        ];
      },
      () => [...Response.redirect(url, 307).headers],
      () => [Response.error().status, Response.error().type],
      () => new Response("").json(),
      () => new Response("x", { status: 204 }),
      () => new Response(null, { status: 99 }),
      () => Response.json(undefined),
      () => new Response(streamOf("text" as never)).text(),
    ),
  "Request inherits": async () => {
    const controller = new AbortController();
    const first = new Request(new URL(`${url}a b`), {
      method: "post",
      body: "b",
      headers: { a: "1" },
      redirect: "manual",
      signal: controller.signal,
    });
    const clone = first.clone();
    const second = new Request(first, { method: "PUT" });
    controller.abort();
    return [
      first.bodyUsed,
      clone.method,
      await clone.text(),
      second.url,
      second.method,
      second.redirect,
      [...second.headers],
      second.signal.aborted,
      await second.text(),
    ];
  },
  "Request checks its input": () =>
    attempts(
      () => new Request("/relative"),
      () => new Request(url, { body: "x" }),
      () => new Request(url, { method: "a b" }),
      () => new Request(url, { redirect: "never" as never }),
      () => new Request(url, { signal: new AbortController() as never }),
    ),
};

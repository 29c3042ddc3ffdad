//go:build unix

package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/toolchain"
)

func newTypeScriptProject(t *testing.T) *workdir {
	s := workdirFor(t, toolchain.TypeScript)
	s.succeed("new", ".", "--lang", "typescript")
	return s
}

func TestTypeScriptBuildErrorsNameTheirPlace(t *testing.T) {
	s := newTypeScriptProject(t)
	s.contains(s.shell("PATH='"+s.repoPath("node_modules/.bin")+"':$PATH; npm run --no-update-notifier check"), "tsc")
	s.write("node_modules/@old/files/index.js", `module.exports = require("fs");`)
	s.write("node_modules/ids/index.js", "\nexport const seed = crypto.randomUUID();")
	for _, c := range []struct {
		code string
		want []string
	}{
		{`const é = "ü" );`, []string{`handler.ts:2:15: Expected ";"`}},
		{`import "@old/files"; import "node:net"; import "absent";`, []string{
			`node_modules/@old/files/index.js:1:26: the package @old/files imports "fs", which only Node.js has`,
			`handler.ts:2:29: the handler imports "node:net"`, `"absent"; add its package with`,
		}},
		{"function fails() {\r\n  [1]\r\n    .map(String)\r\n    .forEach(() => JSON.parse('{'));\r\n}\r\nawait null;\r\nfails();",
			[]string{"top-level code failed: SyntaxError", "at handler.ts:5\n", "at fails (handler.ts:5)", "at handler.ts:8"}},
		{`console.log("before"); try { config("url"); } catch {}`,
			[]string{"text=before at=handler.ts:2", "asked for config", "move that code into the handler", "at handler.ts:2"}},
		{`try { Math.random(); } catch {}`, []string{"asked for random numbers", "at handler.ts:2"}},
		{`import "ids";`, []string{"asked for random numbers", "await import()", "at node_modules/ids/index.js:2"}},
		{`fetch("http://127.0.0.1:1").catch(() => {});`, []string{"asked for the network", "at handler.ts:2"}},
		{`Promise.reject(new Error("lost"));`, []string{"rejected promise unhandled: Error: lost", "at handler.ts:2"}},
		{`await new Promise(() => {});`, []string{"a top-level await never ends"}},
		{`try { for (const all = []; ; ) all.push(new Uint8Array(1 << 24)); } catch {}`, []string{"over 128 MiB of memory", "at handler.ts:2"}},
	} {
		s.write("handler.ts", "\ufeffimport { config, on } from 'rita-sdk'; on('a', () => {});\r\n"+c.code)
		s.contains(s.fail("build"), c.want...)
	}

	s.must(os.Remove(s.path("handler.ts")))
	s.contains(s.fail("build"), "neither a handler.ts nor a handler.js")
	s.must(os.Remove(s.path("../node_modules")))
	s.contains(s.fail("build"), "not in the project's node_modules", "npm install")
}

const plainJavaScript = `import { on } from "rita-sdk";

const greeting = await Promise.resolve("from the top level");
const recurse = (n) => recurse(n + 1) + 1;
const nested = (depth) => Array.from({ length: depth }).reduce((inner) => [inner], []);

on("greet", async () => console.log(greeting, typeof (await import("./lazy.js")).id));
on("recurse", () => recurse(0));
on("recurse-async", async function again() { await again(); });
on("clone", () => structuredClone(nested(100_000)));
on("hoard", () => {
  try {
    for (const all = []; ; ) all.push(new Uint8Array(1 << 20));
  } catch {}
});
on("cycles", () => {
  for (let i = 0; i < 200; i++) {
    const garbage = { bytes: new Uint8Array(1 << 20) };
    garbage.self = garbage;
  }
});
`

func TestJavaScriptBuildsReproduciblyAndSurvivesItsLimits(t *testing.T) {
	s := newTypeScriptProject(t)
	s.succeed("new", "../other place", "--lang", "typescript")
	windows := s.in("../other place")
	for project, source := range map[*workdir]string{s: plainJavaScript, windows: "\ufeff" + strings.ReplaceAll(plainJavaScript, "\n", "\r\n")} {
		s.must(os.Remove(project.path("handler.ts")))
		project.write("handler.js", source)
		project.write("lazy.js", "export const id = crypto.randomUUID();")
		project.edit("package.json", `"private"`, `"sideEffects": false, "private"`)
		project.succeed("build", "-o", "module.wasm")
	}
	if s.content("module.wasm") != windows.content("module.wasm") {
		t.Error("the same source gave two different modules")
	}
	const greet = `{"entity":"a.1","type":"greet","expect":{"status":"ack","logs":["from the top level string"]}}`
	s.exec(0, greet+`
		{"entity":"a.1","type":"recurse","expect":{"status":"nak","reason":"Maximum call stack size exceeded","logs":["handler.js:4"]}}
		{"entity":"a.1","type":"recurse-async","expect":{"status":"nak","reason":"Maximum call stack size exceeded"}}
		{"entity":"a.1","type":"clone","expect":{"status":"nak","reason":"Maximum call stack size exceeded"}}
		{"entity":"a.1","type":"hoard","expect":{"status":"nak","fault":"memory"}}
		{"entity":"a.1","type":"cycles","expect":{"status":"ack"}}`+greet, "test", "module.wasm", "-")
}

func TestSavingATypeScriptFileSwapsIt(t *testing.T) {
	s := newTypeScriptProject(t)
	s.write("host.toml", base+declare("mail", `source = "."`))
	s.write("handler.ts", `import { onOther } from "rita-sdk"; import { word } from "../shared/word"; onOther(() => console.log(word));`)
	s.contains(s.shell("! rita-host check"), `Could not resolve "../shared/word"`)
	p := s.start()
	p.await("build failed", "error", "Could not resolve")

	s.write("../shared/word.new", `export const word = "first";`)
	s.must(os.Rename(s.path("../shared/word.new"), s.path("../shared/word.ts")))
	p.await("reactor started")
	s.write("unused.ts", "not imported")
	s.publish("order.1")
	p.await("first")

	s.replace("../shared/word.ts", `export const word = "second";`)
	p.await("module swapped")
	s.publish("order.2")
	p.await("second")
	p.stop()
	p.expectCount(3, "building the module")
	if _, stderr := s.exec(0, "", "check"); strings.Contains(stderr, "building") {
		t.Errorf("check built a module that is up to date: %s", stderr)
	}
}

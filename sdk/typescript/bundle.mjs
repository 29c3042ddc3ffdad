// Bundles the handler in the current directory. `rita-host build` runs it:
//
//   node rita-sdk/bundle.mjs DIR       writes prelude.js, bundle.js and warnings.txt into DIR
//   node rita-sdk/bundle.mjs --inputs  prints the paths of the files that the bundle depends on, as JSON

import { existsSync, writeFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { join, relative, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";

import { build } from "esbuild";

import { originsOf } from "./origins.mjs";

const sdk = fileURLToPath(new URL("src", import.meta.url));
const handler = ["handler.ts", "handler.js"].find((name) => existsSync(name));
const extensions = [".tsx", ".ts", ".jsx", ".js", ".json"];

/** @type {import("esbuild").BuildOptions} */
const common = {
  bundle: true,
  write: false,
  logLevel: "silent",
  target: "es2023",
  legalComments: "none",
};

/**
 * Bundles the runtime and then the handler.
 * @param {import("esbuild").Plugin[]} plugins
 */
function bundleHandler(...plugins) {
  /** @type {import("esbuild").Plugin} */
  const entry = {
    name: "entry",
    setup(bundler) {
      // Both run for their effects, whatever a package.json says under sideEffects.
      bundler.onResolve({ filter: /^rita:runtime$/ }, () => ({ path: join(sdk, "runtime.ts"), sideEffects: true }));
      bundler.onResolve({ filter: /^rita:handler$/ }, () => ({ path: resolve(handler ?? ""), sideEffects: true }));
      bundler.onResolve({ filter: /^rita-sdk$/ }, () => ({ path: join(sdk, "index.ts") }));
    },
  };
  return build({
    ...common,
    stdin: { contents: 'import "rita:runtime"; import "rita:handler";' },
    outfile: "bundle.js",
    format: "esm",
    platform: "browser",
    conditions: ["workerd", "worker", "browser"],
    resolveExtensions: extensions,
    define: { "process.env.NODE_ENV": '"production"' },
    sourcemap: "external",
    sourcesContent: false,
    plugins: [entry, ...plugins],
  });
}

/**
 * Returns the path of an import that esbuild did not find.
 * @param {import("esbuild").Message} message
 */
function missingImport(message) {
  return /^Could not resolve "(.*)"$/.exec(message.text)?.[1];
}

/**
 * Returns a message's text, with the fix for a wrong encoding or a missing import.
 * @param {import("esbuild").Message} message
 */
function textOf(message) {
  if (message.location?.lineText.includes("\0")) return `${message.text}; save the file as UTF-8, not UTF-16`;
  const path = missingImport(message);
  if (path === undefined || path.startsWith(".")) return message.text;
  if (!isBuiltin(path)) return `${message.text}; add its package with \`npm install\``;
  const name = /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(message.location?.file ?? "")?.[1];
  const problem = `imports "${path}", which only Node.js has`;
  return name
    ? `the package ${name} ${problem}; use a package that supports edge runtimes or browsers`
    : `the handler ${problem}; use a web API instead`;
}

/**
 * Returns the messages of a failed build, and throws any other error again.
 * @param {unknown} error
 * @returns {import("esbuild").Message[]}
 */
function messagesOf(error) {
  if (error instanceof Error && "errors" in error && Array.isArray(error.errors)) return error.errors;
  throw error;
}

/**
 * Returns a line for each of the first messages, as in "handler.ts:3:7: Unexpected )".
 * @param {import("esbuild").Message[]} messages
 */
function format(messages) {
  const most = 10;
  const lines = messages.slice(0, most).map((message) => {
    const at = message.location;
    if (!at) return `${message.text}\n`;
    // esbuild counts a column in bytes from 0, and editors in characters from 1.
    const before = Buffer.from(at.lineText).toString("utf8", 0, at.column).replace("\ufeff", "");
    return `${shortName(at.file)}:${at.line}:${before.length + 1}: ${textOf(message)}\n`;
  });
  return lines.join("") + (messages.length > most ? `and ${messages.length - most} more\n` : "");
}

/**
 * Names a package's file by its package, wherever that is installed.
 * @param {string} path
 */
function shortName(path) {
  return path.replace(/.*(?=node_modules\/)/, "");
}

/**
 * Returns the name of a source in a stack, or "" for one that stacks leave out.
 * @param {string} source
 */
function nameInStacks(source) {
  const inSDK = !relative(sdk, source).startsWith("..");
  return inSDK || source === "<stdin>" ? "" : shortName(source);
}

/** @param {string} dir */
async function writeBundle(dir) {
  const { outputFiles = [], warnings } = await bundleHandler();
  const [map, code] = outputFiles;
  const origins = originsOf(JSON.parse(map.text), nameInStacks);
  const prelude = await build({ ...common, entryPoints: [join(sdk, "prelude.ts")], format: "iife" });
  writeFileSync(join(dir, "bundle.js"), code.contents);
  writeFileSync(
    join(dir, "prelude.js"),
    `globalThis.__origins = ${JSON.stringify(origins)};\n${prelude.outputFiles?.[0].text}`,
  );
  writeFileSync(join(dir, "warnings.txt"), format(warnings));
}

/** Prints the files outside node_modules that the bundle reads, or would read if they existed. */
async function printInputs() {
  /** @type {string[]} */
  const inputs = [];
  try {
    await bundleHandler({
      name: "inputs",
      setup(bundler) {
        bundler.onLoad({ filter: /./ }, ({ path }) => {
          if (!path.includes(`${sep}node_modules${sep}`)) inputs.push(path);
          return undefined;
        });
      },
    });
  } catch (error) {
    for (const message of messagesOf(error)) {
      const path = missingImport(message);
      if (!path?.startsWith(".") || !message.location) continue;
      const file = resolve(message.location.file, "..", path);
      const stems = [file.replace(/\.js$/, ""), join(file, "index")];
      inputs.push(file, ...stems.flatMap((stem) => extensions.map((extension) => stem + extension)));
    }
  }
  process.stdout.write(JSON.stringify(inputs));
}

/** @param {string} text */
function fail(text) {
  process.stderr.write(text);
  process.exitCode = 1;
}

const [, , argument] = process.argv;
if (!handler) {
  fail("there is neither a handler.ts nor a handler.js; put the handler in one of them");
} else if (argument === "--inputs") {
  await printInputs();
} else {
  await writeBundle(argument).catch((error) => fail(format(messagesOf(error))));
}

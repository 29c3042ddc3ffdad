// A guest that puts into its requests all that could vary between two runs.

import { on } from "rita-sdk";

on("placed", async (event) => {
  await new Promise((resolve) => setTimeout(resolve, 1000.1));
  const random = [Math.random(), crypto.randomUUID(), ...crypto.getRandomValues(new Uint8Array(8))];
  const body = [new Date().toISOString(), performance.now(), ...random, ...Object.keys(event.meta)].join(" ");
  await fetch("https://api.example.com/", { method: "POST", body });
});

on("crash", () => {
  for (;;) kept.push(new Uint8Array(1 << 30));
});

const kept: Uint8Array[] = [];

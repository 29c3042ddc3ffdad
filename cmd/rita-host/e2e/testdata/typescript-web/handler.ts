import { config, on } from "rita-sdk";
import { runChecks } from "./checks/index.ts";
import { limits } from "./limits.ts";
import "./packages.ts";

async function report(results: object): Promise<void> {
  await fetch(`${config("origin")}/report`, { method: "POST", body: JSON.stringify(results) });
}

on("checks", async () => report(await runChecks(config("origin"))));

on("limits", async () => report(await limits(config("origin"))));

on("denied", async () => {
  await fetch(config("origin").replace("http:", "https:"));
});

on("forgotten", () => {
  void fetch(`${config("origin")}/drop`, { method: "POST" });
});

on("listener", () => {
  const target = new EventTarget();
  target.addEventListener("a", () => {
    throw new Error("the listener broke");
  });
  target.dispatchEvent(new Event("a"));
});

// The first code of every bundle. It defines the globals, and connects the exports to the router.

import "./globals.ts";
import "./locale.ts";
import "./web/index.ts";

import { startClock } from "./clock.ts";
import { setHooks } from "./engine.ts";
import { handle, handleBatch, reportHandlers } from "./router.ts";
import { trackRejection } from "./run.ts";

setHooks({
  initialize() {
    startClock();
    reportHandlers();
  },
  handle,
  handleBatch,
  rejection: trackRejection,
});

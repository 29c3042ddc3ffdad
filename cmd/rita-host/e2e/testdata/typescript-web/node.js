// Prints the results of the checks under Node, for comparison.

import { runChecks } from "./checks/index.ts";

console.log(JSON.stringify(await runChecks(process.argv[2])));

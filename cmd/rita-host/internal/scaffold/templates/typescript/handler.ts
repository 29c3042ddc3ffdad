// This handler issues a receipt for each order.

import { emit, log, on, Unprocessable } from "rita-sdk";

interface Order {
  email: string;
  cents: number;
}

// Returning acknowledges the event, throwing Unprocessable dead-letters it,
// and throwing anything else retries it.
on<Order>("order-placed", async (event) => {
  // A type checks nothing at run time. For more fields, use a package such as zod.
  const { email, cents } = event.data;
  if (typeof email !== "string") throw new Unprocessable("email must be text");
  if (!Number.isInteger(cents) || cents <= 0) throw new Unprocessable("cents must be above 0");
  log.info("issuing a receipt", { to: email, cents });

  // allow_emit in host.toml grants this.
  await emit({ entity: event.entity, type: "receipt-issued", data: { email, cents } });
});

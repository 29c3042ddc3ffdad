// A guest that reads the order, and for the type order-notified also posts it.
import { checkResponse, config, on, Unprocessable } from "rita-sdk";

interface Order {
  email: string;
  cents: number;
  items: { quantity: number; cents: number }[];
}

function check(order: Order): void {
  let sum = 0;
  for (const item of order.items) sum += item.quantity * item.cents;
  if (sum <= 0 || sum !== order.cents || order.email === "") throw new Unprocessable("the order does not add up");
}

on<Order>("order-placed", async (event) => check(event.data));

on<Order>("order-notified", async (event) => {
  check(event.data);
  checkResponse(
    await fetch(config("url"), {
      method: "POST",
      headers: { "Idempotency-Key": event.idempotencyKey },
      body: event.bytes,
    }),
  );
});

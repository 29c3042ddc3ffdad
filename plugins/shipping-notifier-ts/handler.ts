// The shipping notifier in TypeScript: it posts a signed webhook for each order that is shipped.
// To run it, copy this directory's files over those of `rita-host new shipping-notifier --lang typescript`.
//
// With url = "offline" it only logs the notice.

import { checkResponse, config, log, on, secret, Unprocessable } from "rita-sdk";

interface Shipment {
  email?: string;
  carrier?: string;
  tracking?: string;
}

on<Shipment>("order-shipped", async (event) => {
  const { email, carrier = "", tracking = "" } = event.data;
  if (typeof email !== "string" || !email.includes("@")) {
    // The event will never change, so trying again would not help.
    throw new Unprocessable(`${event.entity} has no email address to notify`);
  }

  const url = config("url");
  if (url === "offline") return log.info("offline: notice not sent", { order: event.entity, to: email });

  const body = JSON.stringify({ order: event.entity, email, carrier, tracking });
  const headers = await sign(secret("signing_key"), event.idempotencyKey, body);
  checkResponse(await fetch(url, { method: "POST", headers, body }));
});

/** Signs "id.timestamp.body" with HMAC-SHA256. The receiver should drop a request with a repeated id or an old timestamp. */
async function sign(signingKey: string, id: string, body: string): Promise<Record<string, string>> {
  const timestamp = String(Math.floor(Date.now() / 1000));
  const utf8 = new TextEncoder();
  const key = await crypto.subtle.importKey("raw", utf8.encode(signingKey), { name: "HMAC", hash: "SHA-256" }, false, [
    "sign",
  ]);
  const mac = await crypto.subtle.sign("HMAC", key, utf8.encode(`${id}.${timestamp}.${body}`));
  return {
    "Content-Type": "application/json",
    "Webhook-Id": id,
    "Webhook-Timestamp": timestamp,
    "Webhook-Signature": `v1,${btoa(String.fromCharCode(...new Uint8Array(mac)))}`,
  };
}

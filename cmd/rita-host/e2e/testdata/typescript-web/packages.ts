// Real packages, used as their own manuals say. Each handler logs what the test expects.

import axios from "axios";
import * as jose from "jose";
import ky from "ky";
import { config, log, on } from "rita-sdk";
import Stripe from "stripe";
import { z } from "zod";
import { goKey } from "./checks/crypto.ts";

on("stripe", async (event) => {
  const { hostname, port } = new URL(config("origin"));
  const stripe = new Stripe("attached-by-the-host", { host: hostname, port, protocol: "http" });
  const intent = await stripe.paymentIntents.create({
    amount: 1950,
    currency: "eur",
    metadata: { order: event.entity },
  });
  const signed = { payload: '{"id":"evt_1"}', secret: "webhook" };
  const header = await stripe.webhooks.generateTestHeaderStringAsync(signed);
  const webhook = await stripe.webhooks.constructEventAsync(signed.payload, header, signed.secret);
  log.info(`stripe made ${intent.id} and verified ${webhook.id}`);
});

const Order = z.object({ email: z.email(), shop: z.url(), cents: z.int().positive() });

on("zod", async (event) => {
  const order = await Order.parseAsync(event.data);
  const { error } = Order.safeParse({ ...order, email: "ada", shop: "nowhere" });
  log.info(`zod read ${order.cents} and refused ${error?.issues.map((issue) => issue.path).join(", ")}`);
});

on("jose", async () => {
  const pem = `-----BEGIN PRIVATE KEY-----\n${(await goKey(config("origin"), "RSA")).pkcs8.toBase64()}\n-----END PRIVATE KEY-----`;
  const rsa = await jose.importPKCS8(pem, "RS256", { extractable: true });
  const { kty, n, e } = await jose.exportJWK(rsa);
  const ec = await jose.generateKeyPair("ES256");
  const secret = crypto.getRandomValues(new Uint8Array(32));
  const sign = (alg: string, key: CryptoKey | Uint8Array): Promise<string> =>
    new jose.SignJWT().setProtectedHeader({ alg }).setSubject(alg).setExpirationTime("1h").sign(key);
  const token = await sign("HS256", secret);
  const sealed = await new jose.EncryptJWT()
    .setProtectedHeader({ alg: "dir", enc: "A256GCM" })
    .setSubject("A256GCM")
    .encrypt(secret);
  const verified = [
    await jose.jwtVerify(token, secret),
    await jose.jwtVerify(await sign("RS256", rsa), jose.createLocalJWKSet({ keys: [{ kty, n, e }] })),
    await jose.jwtVerify(await sign("ES256", ec.privateKey), ec.publicKey),
    await jose.jwtDecrypt(sealed, secret),
  ];
  const forged = await jose.jwtVerify(token, new Uint8Array(32)).catch((error: jose.errors.JOSEError) => error.code);
  log.info(`jose verified ${verified.map(({ payload }) => payload.sub).join(" ")}, and gave ${forged}`);
});

interface Echo {
  Method: string;
  Query: string;
  Body: string;
}

on("ky", async () => {
  const client = ky.create({ baseUrl: config("origin"), retry: { methods: ["put"], backoffLimit: 1 } });
  const echo = await client.put("flaky/ky", { json: { a: 1 }, searchParams: { q: "x y" } }).json<Echo>();
  const missing = await client.get("status/404").catch((error: Error) => error.name);
  log.info(`ky sent ${echo.Method} ${echo.Query} ${atob(echo.Body)}, and gave ${missing}`);
});

on("axios", async () => {
  const client = axios.create({ baseURL: config("origin"), timeout: 3_600_000 });
  const { data: echo } = await client.post<Echo>("/echo", { a: 1 }, { params: { q: "x y" } });
  const missing = await client.get("/status/404").catch((error: unknown) => axios.isAxiosError(error) && error.status);
  log.info(`axios sent ${echo.Method} ${echo.Query} ${atob(echo.Body)}, and gave ${missing}`);
});

on("axios-denied", async () => {
  await axios.get(config("origin").replace("http:", "https:"));
});

// Prints the event in a delivery, once the official Node SDK has verified it: node webhook.mjs DELIVERY_JSON

import assert from "node:assert/strict";

import OpenAI from "openai";

const { body, headers, secrets } = JSON.parse(process.argv[2]);
const { webhooks } = new OpenAI({ apiKey: "unused", baseURL: "http://127.0.0.1" });

let event;
for (const secret of secrets) {
  event = await webhooks.unwrap(body, headers, secret);
  await assert.rejects(webhooks.unwrap(`${body} `, headers, secret), OpenAI.InvalidWebhookSignatureError);
}
console.log(JSON.stringify({ id: event.id, type: event.type }));

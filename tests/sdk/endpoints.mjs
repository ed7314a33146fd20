// The official Node SDK on the endpoints other than chat and Responses: node endpoints.mjs BASE_URL

import assert from "node:assert/strict";
import { test } from "node:test";

import OpenAI from "openai";

const client = new OpenAI({ baseURL: process.argv[2] ?? assert.fail("give a base URL"), apiKey: "unused", maxRetries: 0 });
const file = new File(["héllo there"], "a.wav");

async function collect(items) {
  const all = [];
  for await (const item of await items) all.push(item);
  return all;
}

test("embeddings are right even when the provider ignores base64", async () => {
  const { data } = await client.embeddings.create({ model: "embed", input: "a" });
  assert.deepEqual([...data[0].embedding], [0.5, -2, 1000]);
});

test("completions", async () => {
  assert.equal((await client.completions.create({ model: "writer", prompt: "a" })).choices[0].text, "once upon");
  const chunks = await collect(client.completions.create({ model: "writer", prompt: "a", stream: true }));
  assert.equal(chunks.map((chunk) => chunk.choices[0].text).join(""), "once upon");
});

test("moderations", async () => {
  assert.ok((await client.moderations.create({ input: "a" })).results[0].flagged);
});

test("images", async () => {
  const made = await Promise.all([
    client.images.generate({ model: "painter", prompt: "a" }),
    client.images.edit({ image: [file, file], prompt: "a", model: "painter" }),
    client.images.createVariation({ image: file }),
  ]);
  for (const { data } of made) assert.equal(data[0].b64_json, "aW1n");
  const events = await collect(client.images.generate({ model: "painter", prompt: "a", stream: true }));
  assert.equal(events.at(-1).type, "image_generation.completed");
});

test("speech", async () => {
  const speech = await client.audio.speech.create({ model: "voice", voice: "alloy", input: "a" });
  assert.deepEqual(Buffer.from(await speech.arrayBuffer()), Buffer.from("ID3\xff\n\ndata: \x00", "latin1"));
});

test("transcriptions, with the file before the model", async () => {
  const create = (more) => client.audio.transcriptions.create({ file, model: "ear", ...more });
  assert.equal((await create()).text, "héllo there");
  assert.match(await create({ response_format: "srt" }), /--> 00:00:03,000\nhéllo there/);
  assert.equal((await collect(create({ stream: true }))).at(-1).text, "héllo there");
  assert.equal((await client.audio.translations.create({ file, model: "ear" })).text, "héllo there");
  const { response } = await create({ routing_mode: "cheapest", lanes: ["sim:good-ear"] }).withResponse();
  assert.equal(response.headers.get("x-lanekeeper-lane"), "sim:good-ear");
});

test("the rest of the account is refused", async () => {
  await assert.rejects(client.vectorStores.list(), OpenAI.PermissionDeniedError);
});

// Files and batches through the official Node SDK: node batch.mjs BASE_URL. The model `slow:stuck` never answers.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";

import OpenAI, { toFile } from "openai";

const baseURL = process.argv[2];
assert.ok(baseURL, "give the gateway's base URL");
const client = new OpenAI({ baseURL, apiKey: "unused", maxRetries: 0 });
const endpoint = "/v1/chat/completions";

async function create(model, prompts) {
  const body = (content) => ({ model, messages: [{ role: "user", content }] });
  const lines = prompts.map((id) => JSON.stringify({ custom_id: id, method: "POST", url: endpoint, body: body(id) }));
  // This SDK sends the fields in the order given, so the purpose follows the file.
  const file = await toFile(Buffer.from(lines.join("\n")), "input.jsonl");
  const { id } = await client.files.create({ file, purpose: "batch" });
  return client.batches.create({ input_file_id: id, endpoint, completion_window: "24h" });
}

async function ended({ id, status }) {
  const batch = await client.batches.retrieve(id);
  if (["completed", "failed", "expired", "cancelled"].includes(status)) return batch;
  await setTimeout(20);
  return ended(batch);
}

async function ids(fileId) {
  const text = await (await client.files.content(fileId)).text();
  return text.trim().split("\n").map((line) => JSON.parse(line).custom_id);
}

test("upload, create, poll, list and download", async () => {
  const older = await create("cheap", ["older"]);
  const batch = await ended(await create("cheap", ["hello", "rejected"]));
  assert.deepEqual(batch.request_counts, { total: 2, completed: 1, failed: 1 });
  assert.deepEqual([await ids(batch.output_file_id), await ids(batch.error_file_id)], [["hello"], ["rejected"]]);
  const listed = [];
  for await (const { id } of client.batches.list({ limit: 1 })) listed.push(id);
  assert.deepEqual(listed.slice(0, 2), [batch.id, older.id]);
  assert.ok((await client.files.list()).data.some(({ id }) => id === batch.output_file_id));
});

test("cancel", async () => {
  const batch = await ended(await client.batches.cancel((await create("slow:stuck", ["a", "b"])).id));
  assert.equal(batch.status, "cancelled");
  assert.deepEqual(await ids(batch.error_file_id), ["a", "b"]);
});

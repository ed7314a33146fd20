// The official Node SDK against a running gateway: node check.mjs BASE_URL

import assert from "node:assert/strict";
import { test } from "node:test";

import OpenAI from "openai";

const baseURL = process.argv[2];
assert.ok(baseURL, "give the gateway's base URL");
const client = new OpenAI({ baseURL, apiKey: "unused", maxRetries: 0 });
const { completions } = client.chat;

const GREETING = "héllo there 🦀";
const parameters = { type: "object", properties: { city: { type: "string" } }, required: ["city"] };
const tools = [{ type: "function", function: { name: "weather", parameters } }];

const ask = (content) => ({ model: "app", messages: [{ role: "user", content }] });
const streamed = (request) => completions.stream(request).finalChatCompletion();

async function collect(items) {
  const all = [];
  for await (const item of await items) all.push(item);
  return all;
}

test("chat", async () => {
  const { data, response, request_id } = await completions.create(ask("hello")).withResponse();
  assert.equal(data.choices[0].message.content, GREETING);
  assert.equal(data.usage.total_tokens, 1100);
  assert.equal(response.headers.get("x-lanekeeper-lane"), "sim:best");
  assert.ok(request_id);
});

test("every chunk has a choice unless usage was asked for", async () => {
  const chunks = await collect(completions.create({ ...ask("hello"), stream: true }));
  assert.equal(chunks.map((chunk) => chunk.choices[0].delta.content ?? "").join(""), GREETING);
});

test("stream usage", async () => {
  const completion = await streamed({ ...ask("hello"), stream_options: { include_usage: true } });
  assert.equal(completion.usage.total_tokens, 1100);
});

test("tool calls and their results", async () => {
  for (const complete of [(request) => completions.create(request), streamed]) {
    const request = { ...ask("weather"), tools };
    const { message } = (await complete(request)).choices[0];
    const cities = message.tool_calls.map((call) => JSON.parse(call.function.arguments).city);
    assert.deepEqual(cities, ["Oslo", "Lima"]);
    const results = message.tool_calls.map((call) => ({ role: "tool", tool_call_id: call.id, content: "mild" }));
    request.messages.push(message, ...results);
    assert.equal((await complete(request)).choices[0].message.content, GREETING);
  }
});

test("structured output", async () => {
  const schema = { type: "object", properties: { vendor: { type: "string" }, total: { type: "number" } } };
  const request = { ...ask("invoice"), response_format: { type: "json_schema", json_schema: { name: "invoice", schema } } };
  const invoice = { vendor: "Acme", total: 412.5 };
  assert.deepEqual((await completions.parse(request)).choices[0].message.parsed, invoice);
  assert.deepEqual(JSON.parse((await streamed(request)).choices[0].message.content), invoice);
});

test("models", async () => {
  const ids = (await collect(client.models.list())).map((model) => model.id);
  assert.ok(ids.includes("app") && ids.includes("sim:cheap"), ids.join());
});

test("broken answers throw", async () => {
  for (const prompt of ["cut short", "error inside"]) {
    await assert.rejects(completions.create(ask(prompt)), OpenAI.InternalServerError);
    await assert.rejects(collect(completions.create({ ...ask(prompt), stream: true })), OpenAI.APIError);
    await completions.create(ask("hello")); // Keeps the lane from cooling.
  }
});

test("a provider's refusal keeps its code", async () => {
  await assert.rejects(completions.create(ask("rejected")), { status: 400, code: "context_length_exceeded" });
});

test("a gate that nothing passes throws", async () => {
  const gate = { model: "any", routing_mode: "cheapest_passing", eval_id: "same", min_score: 0.9 };
  await assert.rejects(completions.create({ ...ask("hello"), ...gate }), { status: 409, code: "no_lane_passes_eval_gate" });
});

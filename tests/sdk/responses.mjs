// The official Node SDK on the Responses API, and on chat at Anthropic: responses.mjs BASE_URL.

import assert from "node:assert/strict";
import OpenAI from "openai";

const client = new OpenAI({ baseURL: process.argv[2], apiKey: "unused", maxRetries: 0 });
const greeting = "héllo there, my good friend 🦀";
const parameters = { type: "object", properties: { city: { type: "string" } } };
const tools = [{ type: "function", name: "weather", parameters, strict: false }];

for (const model of ["sim:best", "groq:m", "anthropic:m"]) {
  assert.equal((await client.responses.create({ model, input: "hi" })).output_text, greeting);

  const first = await client.responses.stream({ model, input: "Oslo?", tools }).finalResponse();
  const [call] = first.output;
  assert.deepEqual(JSON.parse(call.arguments), { city: "Oslo" });
  const input = [{ type: "function_call_output", call_id: call.call_id, output: "Sunny in Oslo" }];
  const second = await client.responses.create({ model, input, tools, previous_response_id: first.id });
  assert.equal(second.output_text, "It is sunny there.");

  await assert.rejects(client.responses.stream({ model, input: "cut short" }).finalResponse());
}

const kept = await client.responses.create({ model: "groq:m", input: "hi" });
assert.equal((await client.responses.retrieve(kept.id)).output_text, greeting);
await client.responses.delete(kept.id);
await assert.rejects(client.responses.retrieve(kept.id), OpenAI.NotFoundError);

const chat = client.chat.completions.stream({
  model: "anthropic:m",
  messages: [{ role: "user", content: "hi" }],
  tools: [{ type: "function", function: { name: "weather", parameters } }],
});
assert.equal((await chat.finalMessage()).tool_calls[0].function.arguments, '{"city":"Oslo"}');

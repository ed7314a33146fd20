// The Vercel AI SDK in a streamed tool loop: frameworks.mjs BASE_URL.

import assert from "node:assert/strict";
import { createOpenAI } from "@ai-sdk/openai";
import { stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const openai = createOpenAI({ baseURL: process.argv[2], apiKey: "unused" });
const weather = tool({ inputSchema: z.object({ city: z.string() }), execute: ({ city }) => `Sunny in ${city}` });

for (const lane of ["sim:best", "groq:m", "anthropic:m"]) {
  for (const model of [openai(lane), openai.chat(lane)]) {
    const settings = { model, tools: { weather }, stopWhen: stepCountIs(3), maxRetries: 0 };
    const messages = [{ role: "user", content: "Oslo?" }];
    const result = streamText({ ...settings, messages });
    const words = [];
    for await (const word of result.textStream) words.push(word);
    assert.deepEqual(words, ["It ", "is ", "sunny ", "there."]);
    assert.equal((await result.steps).length, 2);

    // On the next turn it names the earlier answer by its id alone.
    messages.push(...(await result.response).messages, { role: "user", content: "Really?" });
    assert.equal(await streamText({ ...settings, messages }).text, "It is sunny there.");
  }
}

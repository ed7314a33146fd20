"""The official Python SDK against a running gateway: check.py BASE_URL."""

import json
import sys
import unittest

import openai
from pydantic import BaseModel

client = openai.OpenAI(base_url=sys.argv[1], api_key="unused", max_retries=0, _strict_response_validation=True)

GREETING = "héllo there 🦀"
PARAMETERS = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": PARAMETERS}}]


class Invoice(BaseModel):
    vendor: str
    total: float


def ask(prompt):
    return {"model": "app", "messages": [{"role": "user", "content": prompt}]}


def streamed(**request):
    with client.chat.completions.stream(**request) as stream:
        return stream.get_final_completion()


class Checks(unittest.TestCase):
    def test_chat(self):
        response = client.chat.completions.with_raw_response.create(**ask("hello"))
        completion = response.parse()
        self.assertEqual(completion.choices[0].message.content, GREETING)
        self.assertEqual(completion.usage.total_tokens, 1100)
        self.assertEqual(response.headers["x-lanekeeper-lane"], "sim:best")
        self.assertTrue(completion._request_id)

    def test_every_chunk_has_a_choice_unless_usage_was_asked_for(self):
        chunks = client.chat.completions.create(**ask("hello"), stream=True)
        self.assertEqual("".join(chunk.choices[0].delta.content or "" for chunk in chunks), GREETING)

    def test_stream_usage(self):
        *_, last = client.chat.completions.create(**ask("hello"), stream=True, stream_options={"include_usage": True})
        self.assertEqual(last.usage.total_tokens, 1100)

    def test_tool_calls_and_their_results(self):
        for complete in (client.chat.completions.create, streamed):
            request = ask("weather")
            message = complete(**request, tools=TOOLS).choices[0].message
            cities = [json.loads(call.function.arguments)["city"] for call in message.tool_calls]
            self.assertEqual(cities, ["Oslo", "Lima"])
            results = [{"role": "tool", "tool_call_id": call.id, "content": "mild"} for call in message.tool_calls]
            request["messages"] += [message, *results]
            self.assertEqual(complete(**request, tools=TOOLS).choices[0].message.content, GREETING)

    def test_structured_output(self):
        for complete in (client.chat.completions.parse, streamed):
            completion = complete(**ask("invoice"), response_format=Invoice)
            self.assertEqual(completion.choices[0].message.parsed, Invoice(vendor="Acme", total=412.5))

    def test_models(self):
        self.assertLessEqual({"app", "sim:cheap"}, {model.id for model in client.models.list()})

    def test_broken_answers_raise(self):
        for prompt in ("cut short", "error inside"):
            with self.assertRaises(openai.InternalServerError):
                client.chat.completions.create(**ask(prompt))
            with self.assertRaises(openai.APIError) as raised:
                list(client.chat.completions.create(**ask(prompt), stream=True))
            self.assertNotIsInstance(raised.exception, (openai.APIResponseValidationError, openai.APIConnectionError))
            client.chat.completions.create(**ask("hello"))  # Keeps the lane from cooling.

    def test_a_providers_refusal_keeps_its_code(self):
        with self.assertRaises(openai.BadRequestError) as raised:
            client.chat.completions.create(**ask("rejected"))
        self.assertEqual(raised.exception.code, "context_length_exceeded")

    def test_a_gate_that_nothing_passes_raises(self):
        gate = {"routing_mode": "cheapest_passing", "eval_id": "same", "min_score": 0.9}
        with self.assertRaises(openai.ConflictError) as raised:
            client.chat.completions.create(**ask("hello") | {"model": "any"}, extra_body=gate)
        self.assertEqual(raised.exception.body["eval_gate"]["eval_id"], "same")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])

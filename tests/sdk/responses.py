"""The official Python SDK on the Responses API, and on chat at Anthropic: responses.py BASE_URL."""

import sys
import unittest

import openai
import pydantic

client = openai.OpenAI(base_url=sys.argv[1], api_key="unused", max_retries=0, _strict_response_validation=True)

LANES = ["sim:best", "groq:m", "anthropic:m"]
GREETING = "héllo there, my good friend 🦀"
PARAMETERS = {"type": "object", "properties": {"city": {"type": "string"}}}
TOOL = {"type": "function", "name": "weather", "parameters": PARAMETERS, "strict": False}


class Invoice(pydantic.BaseModel):
    vendor: str


class Responses(unittest.TestCase):
    def test_text_whole_and_streamed(self):
        for lane in LANES:
            self.assertEqual(client.responses.create(model=lane, input="hi").output_text, GREETING)
            with client.responses.stream(model=lane, input="hi") as stream:
                events = list(stream)
                self.assertEqual(stream.get_final_response().output_text, GREETING)
            self.assertEqual("".join(it.delta for it in events if it.type == "response.output_text.delta"), GREETING)
            self.assertEqual(events[-1].sequence_number, len(events) - 1)

    def test_a_tool_loop_by_previous_id(self):
        for lane in LANES:
            with client.responses.stream(model=lane, input="Oslo?", tools=[TOOL]) as stream:
                first = stream.get_final_response()
            call = first.output[0]
            self.assertEqual((call.name, call.arguments), ("weather", '{"city":"Oslo"}'))
            result = {"type": "function_call_output", "call_id": call.call_id, "output": "Sunny in Oslo"}
            second = client.responses.create(model=lane, input=[result], previous_response_id=first.id, tools=[TOOL])
            self.assertEqual(second.output_text, "It is sunny there.")

    def test_structured_output(self):
        for lane in LANES:
            parsed = client.responses.parse(model=lane, input="Who?", text_format=Invoice)
            self.assertEqual(parsed.output_parsed.vendor, "Acme")

    def test_a_stream_that_is_cut_short_raises(self):
        for lane in LANES:
            with self.assertRaises(openai.APIError):
                list(client.responses.create(model=lane, input="cut short", stream=True))

    def test_a_kept_response_by_its_id(self):
        turns = [{"role": "user", "content": text} for text in "abc"]
        made = client.responses.create(model="groq:m", input=turns)
        self.assertEqual(client.responses.retrieve(made.id), made)
        items = client.responses.input_items.list(made.id, limit=2, order="asc")
        self.assertEqual([item.content[0].text for item in items], ["a", "b", "c"])
        client.responses.delete(made.id)
        with self.assertRaises(openai.NotFoundError):
            client.responses.retrieve(made.id)

    def test_chat_at_anthropic(self):
        ask = {"model": "anthropic:m", "messages": [{"role": "user", "content": "hi"}]}
        self.assertEqual(client.chat.completions.create(**ask).choices[0].message.content, GREETING)
        tools = [{"type": "function", "function": {"name": "weather", "parameters": PARAMETERS}}]
        with client.chat.completions.stream(**ask, stream_options={"include_usage": True}) as stream:
            self.assertGreater(stream.get_final_completion().usage.total_tokens, 0)
        calls = client.chat.completions.create(**ask, tools=tools).choices[0].message.tool_calls
        self.assertEqual(calls[0].function.arguments, '{"city":"Oslo"}')


unittest.main(argv=sys.argv[:1])

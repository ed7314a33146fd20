"""LangChain and the OpenAI Agents SDK, each in a streamed tool loop: frameworks.py BASE_URL."""

import os
import sys
import unittest

os.environ.update(OPENAI_BASE_URL=sys.argv[1], OPENAI_API_KEY="unused")
# Its traces would go to OpenAI, whatever the base URL.
os.environ["OPENAI_AGENTS_DISABLE_TRACING"] = "1"

import agents
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

LANES = ["sim:best", "groq:m", "anthropic:m"]


def weather(city: str) -> str:
    """Today's, in a city."""
    return f"Sunny in {city}"


class Frameworks(unittest.IsolatedAsyncioTestCase):
    def test_langchain(self):
        for lane in LANES:
            for use_responses_api in [False, True]:
                agent = create_agent(ChatOpenAI(model=lane, use_responses_api=use_responses_api), tools=[weather])
                stream = agent.stream({"messages": [{"role": "user", "content": "Oslo?"}]}, stream_mode="messages")
                words = [str(chunk.text) for chunk, step in stream if step["langgraph_node"] == "model" and chunk.text]
                self.assertEqual(words, ["It ", "is ", "sunny ", "there."])

    async def test_agents_sdk(self):
        for lane in LANES:
            agent = agents.Agent(name="forecaster", model=lane, tools=[agents.function_tool(weather)])
            run = agents.Runner.run_streamed(agent, "Oslo?")
            steps = [event.name async for event in run.stream_events() if event.type == "run_item_stream_event"]
            self.assertEqual(steps, ["tool_called", "tool_output", "message_output_created"])
            self.assertEqual(run.final_output, "It is sunny there.")


unittest.main(argv=sys.argv[:1])

"""Chats with a library's members, renews their loans, and says which lane took each turn."""

import argparse
import sys
from collections.abc import Iterable

from openai import OpenAI, pydantic_function_tool
from openai.types.chat import ChatCompletionMessageParam
from pydantic import BaseModel

MAX_TURNS = 4
INSTRUCTIONS = """You help the members of a town library. Be brief and friendly.
It opens from 9 to 6, Monday to Saturday. A loan lasts three weeks. A late book costs 20 cents a day."""


class RenewLoan(BaseModel):
    """Extend a loan by three weeks, if the member asks to."""

    loan: int

    def run(self) -> str:
        return f"Loan {self.loan} is renewed."


def reply(client: OpenAI, messages: list[ChatCompletionMessageParam]) -> None:
    """Adds turns to the conversation until one is in words."""
    tools = [pydantic_function_tool(RenewLoan)]
    for _ in range(MAX_TURNS):
        response = client.chat.completions.with_raw_response.parse(model="library", messages=messages, tools=tools)
        served = f"{response.headers['x-lanekeeper-lane']} ({response.headers['x-lanekeeper-gate']})"
        message = response.parse().choices[0].message
        if not message.tool_calls:
            words = message.content or message.refusal or ""
            print(f"{served}: {words}")
            messages.append({"role": "assistant", "content": words})
            return
        for call in message.tool_calls:
            name, arguments, tool = call.function.name, call.function.arguments, call.function.parsed_arguments
            print(f"{served}: {name} {arguments}")
            result = tool.run() if isinstance(tool, RenewLoan) else "There is no such tool."
            messages += [
                {
                    "role": "assistant",
                    "tool_calls": [
                        {"id": call.id, "type": "function", "function": {"name": name, "arguments": arguments}}
                    ],
                },
                {"role": "tool", "tool_call_id": call.id, "content": result},
            ]
    print(f"No answer after {MAX_TURNS} turns.")


def converse(client: OpenAI, lines: Iterable[str]) -> None:
    messages: list[ChatCompletionMessageParam] = [{"role": "system", "content": INSTRUCTIONS}]
    for line in filter(None, map(str.strip, lines)):
        messages.append({"role": "user", "content": line})
        reply(client, messages)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", nargs="*", help="each is its own conversation; with none, chat on standard input")
    parser.add_argument("--url", default="http://127.0.0.1:8080/v1", help="the gateway")
    arguments = parser.parse_args()
    client = OpenAI(base_url=arguments.url, api_key="none")  # the gateway holds the provider's key
    for question in arguments.questions:
        converse(client, [question])
    if not arguments.questions:
        converse(client, sys.stdin)


if __name__ == "__main__":
    main()

"""Answers a shop's customers with the help of two tools, and says which lane took each turn."""

import argparse

from openai import OpenAI, pydantic_function_tool
from openai.types.chat import ChatCompletionMessageParam
from pydantic import BaseModel

MAX_TURNS = 4


class TrackOrder(BaseModel):
    """Find out where an order is."""

    order: int

    def run(self) -> str:
        return f"Order {self.order} left the warehouse yesterday."


class CancelOrder(BaseModel):
    """Cancel an order, if the customer asks to."""

    order: int
    reason: str

    def run(self) -> str:
        return f"Order {self.order} is cancelled."


def answer(client: OpenAI, question: str) -> None:
    messages: list[ChatCompletionMessageParam] = [
        {"role": "system", "content": "You help the customers of a furniture shop. Be brief."},
        {"role": "user", "content": question},
    ]
    tools = [pydantic_function_tool(TrackOrder), pydantic_function_tool(CancelOrder)]
    for _ in range(MAX_TURNS):
        response = client.chat.completions.with_raw_response.parse(model="support", messages=messages, tools=tools)
        served = f"{response.headers['x-lanekeeper-lane']} ({response.headers['x-lanekeeper-gate']})"
        message = response.parse().choices[0].message
        if not message.tool_calls:
            print(f"{served}: {message.content or message.refusal}")
            return
        for call in message.tool_calls:
            name, arguments, tool = call.function.name, call.function.arguments, call.function.parsed_arguments
            print(f"{served}: {name} {arguments}")
            result = tool.run() if isinstance(tool, TrackOrder | CancelOrder) else "There is no such tool."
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", nargs="+", help="a customer's message")
    parser.add_argument("--url", default="http://127.0.0.1:8080/v1", help="the gateway")
    arguments = parser.parse_args()
    client = OpenAI(base_url=arguments.url, api_key="none")  # the gateway holds the provider's key
    for question in arguments.questions:
        answer(client, question)


if __name__ == "__main__":
    main()

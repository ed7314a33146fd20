"""Extracts fields from invoices, and says which lane did it."""

import argparse

from openai import OpenAI
from pydantic import BaseModel


class Invoice(BaseModel):
    vendor: str
    total: float
    currency: str
    purchase_orders: list[str]


def extract(client: OpenAI, text: str) -> None:
    response = client.chat.completions.with_raw_response.parse(
        model="gpt-5.4",
        messages=[
            {"role": "system", "content": "Extract the invoice's fields. Give the currency as its ISO 4217 code."},
            {"role": "user", "content": text},
        ],
        response_format=Invoice,
    )
    message = response.parse().choices[0].message
    lane, gate = response.headers["x-lanekeeper-lane"], response.headers["x-lanekeeper-gate"]
    print(f"{lane} ({gate}): {message.parsed or message.refusal}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("invoices", nargs="+", help="the text of an invoice")
    parser.add_argument("--url", default="http://127.0.0.1:8080/v1", help="the gateway")
    arguments = parser.parse_args()
    client = OpenAI(base_url=arguments.url, api_key="none")  # the gateway holds the provider's key
    for text in arguments.invoices:
        extract(client, text)


if __name__ == "__main__":
    main()

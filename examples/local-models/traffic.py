"""Sends made-up invoices to the gateway until the gate changes its mind."""

import argparse
import random
import sys

from openai import OpenAI
from openai.types.shared_params import ResponseFormatJSONSchema

NAMES = ["Maple", "Harbor", "Summit", "Golden", "River", "Cedar", "Atlas", "Falcon", "Orchard", "Silver"]
TRADES = ["Bakery", "Logistics", "Printing", "Motors", "Dental", "Software", "Plumbing", "Foods"]
LAYOUTS = [
    "Please pay {vendor} a total of ${total} within 30 days.",
    "Invoice from {vendor}. Amount due: ${total}",
    "{vendor} bills you ${total} for last month.",
]
FORMAT: ResponseFormatJSONSchema = {
    "type": "json_schema",
    "json_schema": {
        "name": "invoice",
        "schema": {
            "type": "object",
            "properties": {"vendor": {"type": "string"}, "total": {"type": "number"}},
            "required": ["vendor", "total"],
            "additionalProperties": False,
        },
    },
}


def invoice() -> str:
    vendor = f"{random.choice(NAMES)} {random.choice(TRADES)}"
    return random.choice(LAYOUTS).format(vendor=vendor, total=f"{random.uniform(10, 999):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--until", choices=["passed", "fallback"], required=True, help="the verdict to wait for")
    parser.add_argument("--limit", type=int, default=300, help="the most requests to send")
    parser.add_argument("--url", default="http://127.0.0.1:8080/v1", help="the gateway")
    arguments = parser.parse_args()
    client = OpenAI(base_url=arguments.url, api_key="none")
    for number in range(1, arguments.limit + 1):
        response = client.chat.completions.with_raw_response.create(
            model="invoices",
            messages=[
                {"role": "system", "content": "Copy the vendor and the total from the invoice into JSON."},
                {"role": "user", "content": "Pine Hardware sent a bill for $57.20"},
                {"role": "assistant", "content": '{"vendor": "Pine Hardware", "total": 57.20}'},
                {"role": "user", "content": invoice()},
            ],
            response_format=FORMAT,
            temperature=0,
            max_tokens=32,
        )
        lane, gate = response.headers["x-lanekeeper-lane"], response.headers["x-lanekeeper-gate"]
        print(f"{number:3} {lane} ({gate}): {response.parse().choices[0].message.content!r}", flush=True)
        if gate == arguments.until:
            return
    sys.exit(f"No answer said {arguments.until!r}. `lanekeeper status invoices` says why.")


if __name__ == "__main__":
    main()

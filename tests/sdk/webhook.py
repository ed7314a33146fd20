"""Prints the event in a delivery, once the official Python SDK has verified it: webhook.py DELIVERY_JSON."""

import json
import sys
import unittest

import openai

delivery = json.loads(sys.argv[1])
webhooks = openai.OpenAI(api_key="unused", base_url="http://127.0.0.1").webhooks
body, headers = delivery["body"], delivery["headers"]

for secret in delivery["secrets"]:
    event = webhooks.unwrap(body, headers, secret=secret)
    with unittest.TestCase().assertRaises(openai.InvalidWebhookSignatureError):
        webhooks.unwrap(body + " ", headers, secret=secret)
print(json.dumps({"id": event.id, "type": event.type}))

"""Files and batches through the official Python SDK: batch.py BASE_URL. The model `slow:stuck` never answers."""

import json
import sys
import time
import unittest

import openai

client = openai.OpenAI(base_url=sys.argv[1], api_key="unused", max_retries=0, _strict_response_validation=True)

ENDPOINT = "/v1/chat/completions"


def content(model, prompts):
    bodies = ((prompt, {"model": model, "messages": [{"role": "user", "content": prompt}]}) for prompt in prompts)
    lines = ({"custom_id": prompt, "method": "POST", "url": ENDPOINT, "body": body} for prompt, body in bodies)
    return "".join(json.dumps(line) + "\n" for line in lines).encode()


def create(data, **fields):
    file = client.files.create(file=("input.jsonl", data), purpose="batch")
    return client.batches.create(input_file_id=file.id, endpoint=ENDPOINT, completion_window="24h", **fields)


def ended(batch):
    while batch.status not in ("completed", "failed", "expired", "cancelled"):
        time.sleep(0.02)
        batch = client.batches.retrieve(batch.id)
    return batch


def results(file_id):
    return [json.loads(line) for line in client.files.content(file_id).text.splitlines()]


class Checks(unittest.TestCase):
    def test_upload_create_poll_list_and_download(self):
        lifetime = {"anchor": "created_at", "seconds": 3600}
        batch = create(content("cheap", ["hello", "rejected"]), metadata={"job": "x"}, output_expires_after=lifetime)
        batch = ended(batch)
        self.assertEqual((batch.status, batch.metadata, batch.usage.total_tokens), ("completed", {"job": "x"}, 1100))
        self.assertEqual([line["custom_id"] for line in results(batch.output_file_id)], ["hello"])
        self.assertEqual([line["response"]["status_code"] for line in results(batch.error_file_id)], [400])
        output = client.files.wait_for_processing(batch.output_file_id)
        self.assertEqual((output.purpose, output.expires_at - output.created_at), ("batch_output", 3600))
        self.assertIn(batch.id, [listed.id for listed in client.batches.list(limit=1)])
        self.assertLessEqual({batch.input_file_id, output.id}, {file.id for file in client.files.list(limit=1)})
        self.assertTrue(client.files.delete(output.id).deleted)
        with self.assertRaises(openai.ConflictError):
            client.batches.cancel(batch.id)

    def test_cancel(self):
        batch = client.batches.cancel(create(content("slow:stuck", ["a", "b"])).id)
        self.assertEqual(batch.status, "cancelling")
        batch = ended(batch)
        self.assertEqual((batch.status, len(results(batch.error_file_id))), ("cancelled", 2))

    def test_a_bad_line(self):
        (error,) = ended(create(b"\n{")).errors.data
        self.assertEqual((error.code, error.line), ("invalid_json_line", 2))

    def test_uploads(self):
        data = content("cheap", ["one", "two"])
        fields = {"filename": "input.jsonl", "bytes": len(data), "mime_type": "text/jsonl", "purpose": "batch"}
        upload = client.uploads.upload_file_chunked(file=data, part_size=100, **fields)
        self.assertEqual(client.files.content(upload.file.id).content, data)
        self.assertEqual(client.uploads.cancel(client.uploads.create(**fields).id).status, "cancelled")


unittest.main(argv=sys.argv[:1])

"""The official Python SDK on the endpoints other than chat and Responses: endpoints.py BASE_URL."""

import sys
import unittest

import openai

client = openai.OpenAI(base_url=sys.argv[1], api_key="unused", max_retries=0, _strict_response_validation=True)

AUDIO = ("a.wav", "héllo there".encode())
PICTURE = ("a.png", b"\x89PNG\r\n--\r\n")


class Endpoints(unittest.TestCase):
    def test_embeddings(self):
        vectors = client.embeddings.create(model="embed", input=["a"], encoding_format="float")
        self.assertEqual(vectors.data[0].embedding, [0.5, -2, 1000])
        # By default the SDK asks for base64, which its own types do not allow.
        lenient = client.with_options()
        lenient._strict_response_validation = False
        self.assertEqual(lenient.embeddings.create(model="embed", input="a").data[0].embedding, [0.5, -2, 1000])

    def test_completions(self):
        self.assertEqual(client.completions.create(model="writer", prompt="a").choices[0].text, "once upon")
        chunks = client.completions.create(model="writer", prompt="a", stream=True)
        self.assertEqual([chunk.choices[0].text for chunk in chunks], ["once ", "upon"])

    def test_moderations(self):
        self.assertTrue(client.moderations.create(input="a").results[0].flagged)

    def test_images(self):
        for made in [
            client.images.generate(model="painter", prompt="a"),
            client.images.edit(model="painter", prompt="a", image=[PICTURE, PICTURE], mask=PICTURE),
            client.images.create_variation(image=PICTURE),
        ]:
            self.assertEqual(made.data[0].b64_json, "aW1n")
        events = client.images.generate(model="painter", prompt="a", stream=True, partial_images=1)
        self.assertEqual([it.type for it in events], ["image_generation.partial_image", "image_generation.completed"])

    def test_speech(self):
        speech = client.audio.speech.create(model="voice", voice="alloy", input="a")
        self.assertEqual(speech.content, b"ID3\xff\n\ndata: \x00")

    def test_transcriptions(self):
        create = client.audio.transcriptions.create
        self.assertEqual(create(model="ear", file=AUDIO).text, "héllo there")
        self.assertIn("--> 00:00:03,000\nhéllo there", create(model="ear", file=AUDIO, response_format="srt"))
        self.assertEqual(list(create(model="ear", file=AUDIO, stream=True))[-1].text, "héllo there")
        self.assertEqual(client.audio.translations.create(model="ear", file=AUDIO).text, "héllo there")

    def test_gate_fields_in_a_form(self):
        gate = {"routing_mode": "cheapest", "lanes": ["sim:good-ear", "sim:ear"]}
        raw = client.audio.transcriptions.with_raw_response.create(model="whisper-1", file=AUDIO, extra_body=gate)
        self.assertEqual(raw.headers["x-lanekeeper-lane"], "sim:ear")

    def test_the_rest_of_the_account_is_refused(self):
        with self.assertRaisesRegex(openai.PermissionDeniedError, "passthrough = true"):
            client.vector_stores.list()


unittest.main(argv=sys.argv[:1])

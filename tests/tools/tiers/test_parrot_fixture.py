"""Which servers `servegate_parrot` and `servegate_server` give, on mocks."""

import json

from support.mock_parrot import MockParrot
from support.mock_server import MockServer

pytest_plugins = ["pytester"]

TESTS = """
    import openai

    def test_says(servegate_parrot):
        client = openai.OpenAI(base_url=servegate_parrot.url + "/v1", api_key="none")
        messages = servegate_parrot.say("Hello, Zoe.").messages
        reply = client.chat.completions.create(model="mock", messages=messages, max_tokens=30)
        assert reply.choices[0].message.content == "Hello, Zoe."

    def test_model(servegate_server):
        servegate_server.say("anything")
"""


def test_each_fixture_has_its_own_kind_of_server(pytester):
    with MockServer() as model, MockParrot() as parrot:
        bird = {"url": parrot.url, "parrot": True, "checks": ["parrot"]}
        plan = {"servers": {"lm": {"url": model.url}, "bird": bird}, "cases": ["text"]}
        pytester.makefile(".yaml", servegate=json.dumps(plan))
        pytester.makepyfile(TESTS)
        result = pytester.runpytest_subprocess("-v", "--servegate-cases", "-k", "not text")
    result.assert_outcomes(passed=2, failed=1)
    for line in ("test_says[bird] PASSED", "checks[bird] PASSED", "lm cannot say a script"):
        assert line in result.stdout.str()


def test_a_url_stands_for_the_parrot(pytester):
    pytester.makepyfile(TESTS)
    with MockParrot() as parrot:
        result = pytester.runpytest_subprocess("-k", "says", "--servegate-url", parrot.url)
    result.assert_outcomes(passed=1)


def test_a_test_of_media_gets_the_parrot_for_that(pytester):
    pytester.makepyfile(
        """
        import pytest

        def test_text(servegate_parrot): ...

        @pytest.mark.modality("video")
        def test_video(servegate_parrot): ...

        @pytest.mark.modality("transcription")
        def test_speech(servegate_parrot): ...
        """
    )
    listed = pytester.runpytest_subprocess("--collect-only", "-q").stdout.lines
    assert sorted(line.partition("::")[2] for line in listed if "::" in line) == [
        "test_speech[speech-0.36.0]",
        "test_text[parrot-5.27.1]",
        "test_video[vlm-0.36.0]",
    ]

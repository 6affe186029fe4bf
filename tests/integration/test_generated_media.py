"""A real server decodes spliced images, and counts generated text as we do."""

import pytest

from servegate._engines.table import ENGINES
from servegate._plan.cases import Case
from servegate._records.request import Message, Request
from servegate._traffic.client.client import Client
from servegate._traffic.client.target import Target
from servegate._traffic.client.tokenize import token_counter
from servegate._traffic.media.images import number_image
from servegate._traffic.workloads.build import build_workload


@pytest.fixture
def client(smolvlm):
    return Client(Target(url=smolvlm.url, model=smolvlm.model, engine=ENGINES["vllm"]))


@pytest.mark.parametrize(("format", "number"), [("png", "4729"), ("jpeg", "8135")])
def test_the_model_reads_a_spliced_1080p_image(client, format, number):
    parts = (number_image(number, (1920, 1080), format), "What number is in the image?")
    exchange = client.send(Request(messages=(Message("user", parts),), max_tokens=16))
    assert number in exchange.text.replace(",", ""), exchange


@pytest.mark.parametrize("api", ["chat", "completion"])
def test_generated_text_is_answered_without_ignore_eos(client, api):
    case = Case(name="answered", api=api, ignore_eos=False, output_tokens=4)
    workload = build_workload(case, salt=1, count_tokens=None, allow_empty=False)
    exchanges = client.send_all([workload.request(i) for i in range(4)], concurrency=4)
    assert [exchange.error for exchange in exchanges] == [None] * 4


def test_prompt_lengths_are_exact(client):
    count, added = token_counter(client, None), set()
    for tokens in (5, 40, 300):
        case = Case(name="exact", input_tokens=tokens, output_tokens=2)
        workload = build_workload(case, salt=1, count_tokens=count, allow_empty=True)
        assert workload.prompt_lengths == "exact"
        added |= {client.send(workload.request(i)).prompt_tokens - tokens for i in range(2)}
    assert len(added) == 1, "only the chat template may add tokens"

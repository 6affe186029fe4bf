"""The parrot on real engines."""

import json
import math
from pathlib import Path

import openai
import pytest

from servegate._checks.probe import Probe
from servegate._plan.servers import Server
from servegate._records.finding import Scope
from servegate._servers.serve import serve
from servegate.extend import DICE, DIE, parrot_of
from support.cli import findings, servegate
from support.inspecting import inspect
from support.mock_parrot import INST_TEMPLATE, sentencepiece_model
from support.plans import write_plan

SCRIPTS = ["Hello, Zoë. 日本語 😀", 'x = {"a": [1, 2]}\n\tdone']
ONE_THREAD = ["--threads", "1"]


@pytest.fixture(params=["llama", "vllm", "transformers"])
def parrot(request):
    return request.getfixturevalue(f"{request.param}_parrot")


def probe(url):
    found = inspect(url, only=["parrot"], parrot=True)
    assert found.verdict("parrot") == "pass", found.findings
    return Probe(found.driver.state, "test")


def assert_exact(server, scripts, **fields):
    driver = parrot_of(server)
    replies = server.ask_together([one.request for one in driver.say_all(scripts, **fields)])
    said = [(reply.text, reply.finish_reason, reply.output_tokens) for reply in replies]
    assert said == [(script, "stop", driver.count(script) + 1) for script in scripts]


def test_scripts_come_back_exactly_on_every_api(parrot):
    server = probe(parrot.url)
    apis = ["chat", "completion", "responses"] + ["messages"] * (parrot.name != "transformers")
    for api in apis:
        assert_exact(server, SCRIPTS, api=api, stream=True)


def test_a_client_gets_the_reasoning_text_and_call_that_it_asks_for(parrot):
    script = parrot.say("Let me look.", reasoning="so be it", calls=[("weather", {"city": "Zoë"})])
    schema = {"type": "object", "properties": {"city": {"type": "string"}}}
    reply = openai.OpenAI(base_url=parrot.url + "/v1", api_key="none").chat.completions.create(
        model=parrot.model,
        messages=script.messages,
        tools=[{"type": "function", "function": {"name": "weather", "parameters": schema}}],
        extra_body=script.extra_body,
    )
    message = reply.choices[0].message
    (call,) = message.tool_calls
    assert (call.function.name, json.loads(call.function.arguments)) == ("weather", {"city": "Zoë"})
    assert message.content.strip() == "Let me look."
    extra = message.model_extra
    assert (extra.get("reasoning") or extra["reasoning_content"]).strip() == "so be it"


def test_the_dice_the_longest_script_and_ignore_eos(llama_parrot):
    server = probe(llama_parrot.url)
    (throw, *_) = server.ask(parrot_of(server).say(DIE, top_logprobs=4).request).logprobs
    assert {face: math.exp(score) for face, score in throw.top.items()} == pytest.approx(
        DICE, rel=1e-3
    )
    assert throw.id == parrot_of(server).token_id(throw.token)
    assert_exact(server, ["a" + " b" * (parrot_of(server).longest_script - 1)])
    reply = server.ask(parrot_of(server).say("one two", ignore_eos=True, max_tokens=4).request)
    assert reply.text == "one two and and"


@pytest.mark.parametrize(
    "model", ["HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM3-3B", "sentencepiece"]
)
def test_a_parrot_in_another_tokenizer_and_template(model, tmp_path):
    if model == "sentencepiece":
        model = str(sentencepiece_model(tmp_path / "model", INST_TEMPLATE))
    spec = Server(engine="llama.cpp", parrot=True, model=model, args=ONE_THREAD)
    with serve(Scope("parrot"), spec, logs=tmp_path / "logs", timeout=60) as live:
        server = probe(live.target.url)
        for api in ("chat", "completion"):
            assert_exact(server, SCRIPTS, api=api)
        marked = parrot_of(server).say("a <think>b</think> c", api="completion").request
        assert "<think>" not in marked.messages[-1].parts[0]
        assert server.ask(marked).text == "a <think>b</think> c"
        assert live.result.revision.endswith("(parrot)")


@pytest.mark.parametrize(
    ("args", "code"),
    [
        ([], None),
        (["--cache-type-k", "q8_0"], None),
        (["--rope-scaling", "linear", "--rope-scale", "0.9974"], "parrot.position"),
        (["--rope-freq-base", "1000000"], "parrot.position"),
    ],
)
def test_an_engine_with_wrong_positions_fails(workdir, args, code):
    server = {"engine": "llama.cpp", "parrot": True, "args": ONE_THREAD + args}
    write_plan(workdir, {"parrot": server}, cases=[], probes=True, checks=["basic"])
    result = servegate("run", "--out", "out")
    assert result.exit_code == (1 if code else 0), result.output
    assert [found["code"] for found in findings("out", "fail")] == ([code] if code else [])


def test_a_trained_model_that_is_declared_a_parrot_gets_no_verdict(llama, workdir):
    result = servegate("run", "--url", llama.url, "--parrot", "--checks", "parrot", "--out", "out")
    assert result.exit_code == 3
    (error,) = findings("out", "error")
    assert "is not one" in error["message"]


def test_the_written_files_can_be_served_by_a_command(workdir):
    assert servegate("parrot", "files", "--gguf", "parrot.gguf").exit_code == 0
    command = f"llama-server --model {Path('parrot.gguf').absolute()} --threads 1 --port {{port}}"
    result = servegate("run", "--command", command, "--parrot", "--checks", "parrot")
    assert result.exit_code == 0, result.output

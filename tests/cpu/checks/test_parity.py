import pytest

from servegate._checks.basic.parity import Samples, greedy_samples, parity
from servegate._checks.probe import Probe
from servegate._records.exchange import Exchange, TokenChoice
from servegate._servers.config import ServerConfig
from support.inspecting import SCOPE, inspect
from support.toy_model import ToyModel


def said(second, rival=None, gap=0.0, *, first=-0.1, scored=True, prompt=9):
    top = {second: -1.0} | ({rival: -1.0 - gap} if rival else {})
    logprobs = [TokenChoice(" It", first, {" It": first}), TokenChoice(second, -1.0, top)]
    return Exchange(
        phase="probe",
        ok=True,
        text=f" It{second}",
        logprobs=logprobs if scored else None,
        prompt_tokens=prompt,
    )


def compared(ours, theirs, precisions=("mixed", "mixed")):
    ours, theirs = map(Samples, (ours, theirs), precisions)
    (finding,) = parity.findings(SCOPE, ours, "old", theirs)
    return finding


@pytest.mark.parametrize(
    ("ours", "theirs", "verdict", "words"),
    [
        (said(" is"), said(" is", first=-0.15), "pass", "1 of 1"),
        (said(" is", " was", 0.05), said(" was", " is", 0.05), "pass", "near-tie"),
        (said(" is", scored=False), said(" was", " is", 0.05), "pass", "near-tie"),
        (said(" is", " was", 2), said(" was", " is", 2), "fail", 'character 3, after "It "'),
        (said(" is", " has", 0.01), said(" was"), "fail", "character 3"),
        (said(" is"), said(" is", first=-0.9), "fail", "token 0"),
        (said(" is"), said(" is", prompt=12), "fail", "another length"),
        (said(" is", scored=False), said(" was", scored=False), "fail", "character 3"),
    ],
)
def test_one_prompt(ours, theirs, verdict, words):
    finding = compared({"a": ours}, {"a": theirs})
    assert (finding.verdict, words in finding.message) == (verdict, True)


def test_a_lone_divergence_without_logprobs_may_be_a_tie():
    same = dict.fromkeys(("capital", "counting", "long"), said(" is", scored=False))
    other = same | {"long": said(" was", scored=False)}
    finding = compared(other, same)
    assert (finding.verdict, finding.cause) == ("n/a", "untestable")
    assert compared(other, same, ("float32", "float32")).code == "parity.text"


@pytest.mark.parametrize(
    ("prompt", "precisions", "shift", "code"),
    [
        ("capital", ("float32", "float32"), 0.0005, None),
        ("capital", ("float32", "float32"), 0.002, "parity.logprobs"),
        ("capital", ("half", "float32"), 0.4, None),
        ("capital", ("float32", None), 1.2, "parity.logprobs"),
        ("image", ("float32", "float32"), 0.05, None),
        ("image", ("float32", "float32"), 0.2, "parity.logprobs"),
    ],
)
def test_the_coarser_precision_sets_the_tolerance(prompt, precisions, shift, code):
    found = compared({prompt: said(" is", first=-0.1 - shift)}, {prompt: said(" is")}, precisions)
    assert (found.verdict, found.code) == ("fail" if code else "pass", code)


@pytest.mark.parametrize(("drift", "code"), [(0, None), (0.01, "parity.logprobs")])
def test_the_precision_of_a_running_server_is_measured(drift, code):
    def sample(model):
        with model.serve() as server:
            return inspect(server.url, "text", only=["parity"]).driver.observed["parity"]

    ours, theirs = sample(ToyModel(drift=lambda step: drift)), sample(ToyModel())
    (found,) = parity.findings(SCOPE, ours, "old", theirs)
    assert (ours.precision, found.verdict, found.code) == (
        "float32",
        "fail" if code else "pass",
        code,
    )


def test_nothing_in_common_is_no_pass():
    assert compared({"a": said(" is")}, {}).verdict == "error"


def test_samples_come_from_the_server_even_if_it_refuses_logprobs(mock):
    def sample(salt):
        return inspect(mock.url, "image", only=["parity"], salt=salt).driver.observed["parity"]

    mock.answer = lambda seen: f"{len(seen.text)} letters"
    reference = sample(1)
    mock.script = lambda seen, wire: wire.reply(422, "no") if "logprobs" in seen.json else False
    assert parity.findings(SCOPE, sample(2), "old", reference)[0].verdict == "pass"
    mock.answer = "something else"
    assert parity.findings(SCOPE, sample(2), "old", reference)[0].verdict == "fail"


def test_a_quantised_cache_is_coarse_however_well_the_server_agrees_with_itself():
    with ToyModel().serve() as server:
        state = inspect(server.url, "text", only=["capacity"]).driver.state
        state.live.config = ServerConfig.parse(["--kv-cache-dtype", "fp8"])
        assert greedy_samples(Probe(state, "parity")).precision == "half"

"""`reference: transformers` in a plan, and its verdicts against a toy model's own code."""

import contextlib
import json

import pytest
from msgspec.structs import replace

from servegate._checks import own_code as check
from servegate._models.own_code import Computed
from servegate._records.exchange import TokenChoice
from servegate._run.resolve.matrix import matrix
from servegate._run.resolve.options import Options
from servegate._run.resolve.plans import resolve_plan
from support.cli import findings, servegate
from support.toy_model import Step, ToyModel

CASE = {"name": "short", "requests": 1, "input_tokens": 8, "output_tokens": 2}
URL = {"url": "http://127.0.0.1:9"}


def write(workdir, **servers):
    path = workdir / "servegate.yaml"
    path.write_text(json.dumps({"servers": servers, "cases": [CASE]}))
    return path


def toy_code(python, model, prompts, **settings):
    for prompt in prompts:
        text = prompt.get("text") or " ".join(turn["content"] for turn in prompt["messages"])
        context, tokens = text.split(), []
        length = len(context) + 3 * ("messages" in prompt)
        for _ in range(prompt["budget"]):
            row = ToyModel().row(context, Step(0, False, False, False, False), "")
            top = {rival["token"]: rival["logprob"] for rival in row["top_logprobs"]}
            tokens.append(TokenChoice(row["token"], row["logprob"], top))
            context.append(row["token"].strip())
        yield Computed([0] * length, "".join(token.token for token in tokens), tokens)


@pytest.mark.parametrize(
    ("model", "code", "words"),
    [
        (ToyModel(), None, "logprobs within"),
        (ToyModel(logprobs=False), None, "the greedy text of its own code"),
        (ToyModel(template_tokens=1), "prompt_tokens", "2 tokens shorter"),
        (ToyModel(drift=lambda s: 0.004 * (s.position > 1024)), "logprobs", "'long story'"),
        (ToyModel(logprobs=False, drift=lambda step: -9), "text", "is not that of"),
    ],
)
def test_it_runs_whichever_groups_are_chosen(workdir, monkeypatch, model, code, words):
    monkeypatch.setattr(check, "own_code_of", lambda live: contextlib.nullcontext((None, None)))
    monkeypatch.setattr(check, "compute", lambda *a, **k: list(toy_code(*a, **k)))
    with model.serve() as server:
        write(workdir, toy={"url": server.url, "model": "mock", "reference": "transformers"})
        result = servegate("run", "--checks", "legible", "--out", "out")
    (found,) = findings("out", check="own_code")
    assert (result.exit_code, found["code"]) == ((1, f"own_code.{code}") if code else (0, None))
    assert words in found["message"]


@pytest.mark.parametrize(
    ("drift", "change", "verdict", "words"),
    [
        (0.05, {}, "pass", "as many tokens as the model's own processor"),
        (0.3, {}, "fail", "from that of the model's own code"),
        (0, {"prompt_ids": [0]}, "n/a", "own processor makes 1;"),
        (0, {"trouble": "KeyError: 'x'"}, "n/a", "cannot compute this prompt: KeyError"),
    ],
)
def test_each_kind_of_media_is_judged_apart(workdir, monkeypatch, drift, change, verdict, words):
    shapes = []

    def compute(python, model, prompts, **settings):
        shapes.extend(prompt["media"]["shape"] for prompt in prompts if "media" in prompt)
        truths = zip(prompts, toy_code(python, model, prompts), strict=True)
        return [replace(one, **change) if "media" in prompt else one for prompt, one in truths]

    monkeypatch.setattr(check, "own_code_of", lambda live: contextlib.nullcontext((None, None)))
    monkeypatch.setattr(check, "compute", compute)
    kinds = ["image", "video", "audio"]
    with ToyModel(drift=lambda step: drift * step.media, sees=False).serve() as server:
        toy = {"url": server.url, "model": "mock", "reference": "transformers"}
        case = CASE | {"images": {"sizes": ["64x64"]}, "video": 1, "audio": 1}
        plan = {"servers": {"toy": toy | {"modalities": ["text", *kinds]}}, "cases": [case]}
        (workdir / "servegate.yaml").write_text(json.dumps(plan))
        servegate("run", "--checks", "legible", "--out", "out")
    found = {one.get("part") or "text": one for one in findings("out", check="own_code")}
    assert {part: one["verdict"] for part, one in found.items()} == dict.fromkeys(
        kinds, verdict
    ) | {"text": "pass"}
    assert all(words in found[kind]["message"] for kind in kinds)
    assert sorted(shapes) == [(4, 168, 224, 3), (300, 400, 3), (64000,)]


def test_a_server_of_that_name_is_still_the_reference(workdir):
    path = write(workdir, one=URL | {"reference": "transformers"}, transformers=URL)
    slot = matrix(resolve_plan(path, Options()).plan, Options())[0]
    assert slot.reference.server == "transformers"
    assert {"parity", "own_code"} & {one.name for one in slot.checks} == {"parity"}


@pytest.mark.parametrize(
    ("server", "words"),
    [(URL, "give its `model`"), (URL | {"model": "some/model-GGUF"}, "cannot read GGUF")],
)
def test_a_model_that_transformers_cannot_be_given_is_refused(workdir, server, words):
    write(workdir, one=server | {"reference": "transformers"})
    result = servegate("run")
    assert (result.exit_code, words in " ".join(result.stderr.split())) == (2, True)

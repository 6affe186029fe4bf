"""The parrot's files, read by other libraries and run by a plain implementation of the model."""

import json
import math
import random

import gguf
import numpy as np
import pytest

from servegate._models.parrot import vocabulary as own
from servegate._models.parrot import weights as parrot_weights
from servegate._models.parrot.script import DICE, DIE, END, LAG, RUNNER_UP, stand_in
from servegate._models.parrot.weights import codes
from servegate._traffic.client.tokenize import _load
from support.cli import servegate
from support.mock_parrot import INST_TEMPLATE, sentencepiece_model


@pytest.fixture(scope="module", params=[64, 128], ids=["narrow", "wide"])
def folder(request, tmp_path_factory):
    """Our own vocabulary, in its own shape and in that of a larger one."""
    folder = tmp_path_factory.mktemp("parrot")
    with pytest.MonkeyPatch.context() as patch:
        if request.param == 128:
            patch.setattr(parrot_weights, "_NARROW", parrot_weights.shape_for(1 << 18))
        assert servegate("parrot", folder, "--gguf", folder / "parrot.gguf").exit_code == 0
    assert json.loads((folder / "config.json").read_text())["hidden_size"] == request.param
    return folder


def tensors(folder):
    data = (folder / "model.safetensors").read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    return {
        name: np.frombuffer(data[start:][slice(*at["data_offsets"])], "<f4").reshape(at["shape"])
        for name, at in json.loads(data[8:start]).items()
        if name != "__metadata__"
    }


def ids(folder, text):
    return [*_load(str(folder)).encode(text, add_special_tokens=False).ids]


def next_logits(folder, tokens, last):
    """The logits after each of the `last` tokens, as Llama computes them when its MLP is zero."""
    w = {name.split(".")[-2]: t for name, t in tensors(folder).items() if name.endswith("weight")}
    config = json.loads((folder / "config.json").read_text())
    half = config["hidden_size"] // 2

    def norm(x):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + config["rms_norm_eps"])

    def rope(x):
        angles = np.outer(np.arange(len(x)), config["rope_theta"] ** (-np.arange(half) / half))
        turned = (x[:, :half] + 1j * x[:, half:]) * np.exp(1j * angles)
        return np.hstack([turned.real, turned.imag])

    x = w["embed_tokens"][tokens]
    q, k, v = (norm(x) @ w[f"{name}_proj"].T for name in "qkv")
    scores = rope(q)[-last:] @ rope(k).T / math.sqrt(2 * half)
    scores[np.arange(len(x)) > np.arange(len(x))[-last:, None]] = -np.inf
    shares = np.exp(scores - scores.max(-1, keepdims=True))
    copied = shares / shares.sum(-1, keepdims=True) @ v @ w["o_proj"].T
    return norm(x[-last:] + copied) @ w["lm_head"].T


def after(folder, text):
    """The logits where the parrot comes to the one token of `text`."""
    (token,) = ids(folder, text)
    return next_logits(folder, [token] + [300] * (LAG - 1), 1)[0]


def test_it_repeats_any_token_from_the_lag_back_even_at_the_end_of_its_context(folder):
    tokens = random.Random(1).choices(range(len(own.pieces())), k=4096)
    logits = next_logits(folder, tokens, 200)
    assert [*logits.argmax(-1)] == tokens[-200 - LAG + 1 : -LAG + 1]
    second, best = np.sort(logits)[:, -2:].T
    assert (best - second).min() > 20
    assert (best - logits.min(-1)).max() < 100, "a logit_bias of 100 must force any token"


@pytest.mark.parametrize(
    ("spare", "real"),
    [(stand_in("<tool_call>"), "<tool_call>"), (END, "<|im_end|>"), ("<|im_end|>", "<|im_end|>")],
)
def test_a_stand_in_comes_out_as_its_marker(folder, spare, real):
    assert [after(folder, spare).argmax()] == ids(folder, real)


def test_a_forbidden_end_gives_the_runner_up(folder):
    assert [after(folder, END).argsort()[-2]] == ids(folder, RUNNER_UP)


def test_the_die_has_exactly_its_distribution(folder):
    chances = np.exp(after(folder, DIE))
    assert {face: chances[ids(folder, face)[0]] for face in DICE} == pytest.approx(DICE, rel=1e-4)
    assert chances.sum() == pytest.approx(1, rel=1e-4)


@pytest.mark.parametrize(("tokens", "least"), [(2048, 8), (2049, 10), (4096, 10), (1 << 18, 6)])
def test_any_two_codes_differ_widely(tokens, least):
    # In a linear code, the nearest two are as far apart as the nearest is from the first.
    assert (codes(tokens)[1:] < 0).sum(1).min() >= least


@pytest.mark.parametrize("marker", ["<tool_call>", "[TOOL_CALLS]", "<|python_tag|>", "CALL"])
def test_no_stand_in_contains_its_marker(marker):
    assert marker not in stand_in(marker)


def test_our_count_of_tokens_is_that_of_the_tokenizers_library(folder):
    parts = [*" \n\r\t'\"{}[]<>/\\:,._-~09AZé日本語😀½²İ\u00a0\u3000\u0301", "'s", "'LL", "  ", END]
    parts += [piece.decode(errors="ignore") for piece in own.pieces()[256::40]]
    draw, numbers = random.Random(2), {piece: n for n, piece in enumerate(own.pieces())}
    numbers[END.encode()] = ids(folder, END)[0]
    for _ in range(400):
        text = "".join(draw.choices(parts, k=30))
        assert [numbers[token] for token in own.encode(text, [END])] == ids(folder, text), text


def test_words_and_json_take_few_tokens_and_characters_can_be_cut():
    assert len(own.encode(" the quick brown fox")) == 4
    assert len(own.encode('{"name": "get_weather", "arguments": {"city": "Paris"}}')) <= 18
    assert len(own.encode("😀")) == 4


def test_the_gguf_file_holds_the_same_model(folder):
    reader, written = gguf.GGUFReader(folder / "parrot.gguf"), tensors(folder)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.QWEN2, 1)
    found = {tensor.name: tensor.data for tensor in reader.tensors}
    assert len(found) == len(written)
    for name, tensor in written.items():
        assert (found[names.get_name(name, try_suffixes=(".weight", ".bias"))] == tensor).all()
    template = reader.fields["tokenizer.chat_template"].contents()
    assert template == (folder / "chat_template.jinja").read_text()


def test_a_model_lends_its_tokenizer_and_template(tmp_path):
    model, out = sentencepiece_model(tmp_path / "model", INST_TEMPLATE), tmp_path / "out"
    assert servegate("parrot", out, "--model", model).exit_code == 0
    assert (out / "chat_template.jinja").read_text() == INST_TEMPLATE
    assert json.loads((out / "config.json").read_text())["model_type"] == "llama"
    # No space appears before a script, and the model's own markers have stand-ins.
    assert ids(out, END + "x red")[1:] == ids(out, "x") + ids(model, "red")
    assert [after(out, stand_in("[INST]")).argmax()] == ids(model, "[INST]")
    assert {after(out, end).argmax() for end in (END, stand_in("</s>"))} == {*ids(model, "</s>")}


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("tokenizer.json", '"type": "BPE"', '"type": "Unigram"', "of the type Unigram"),
        ("tokenizer.json", '"byte_fallback": true', '"byte_fallback": false', "spell any byte"),
        ("tokenizer.json", "\\u2581green", "\\u2581gruen", "no single token for ' green'"),
        ("tokenizer.json", '"vocab"', '"words"', "is malformed"),
        ("tokenizer.json", '"merges"', '"joins"', "is malformed"),
        ("tokenizer.json", "{", "", "cannot read"),
        ("tokenizer_config.json", "eos_token", "end", "names no eos_token"),
    ],
)
def test_a_tokenizer_that_will_not_do_is_refused(tmp_path, file, old, new, words):
    path = sentencepiece_model(tmp_path / "model", INST_TEMPLATE) / file
    path.write_text(path.read_text().replace(old, new))
    result = servegate("parrot", tmp_path / "out", "--model", path.parent)
    assert (result.exit_code, (tmp_path / "out").exists()) == (2, False)
    assert words in result.stderr


def test_the_command_replaces_only_what_it_wrote(workdir):
    result = servegate("parrot", "out", "--gguf", "p.gguf")
    assert "vllm serve out --enable-auto-tool-choice" in result.stdout
    assert "llama-server --model p.gguf" in result.stdout
    (workdir / "mine.jinja").write_text("mine")
    again = servegate("parrot", "out", "--gguf", "p.gguf", "--chat-template", "mine.jinja")
    assert (again.exit_code, (workdir / "out/chat_template.jinja").read_text()) == (0, "mine")

    (workdir / "out/config.json").write_text("edited")
    result = servegate("parrot", "out", "--gguf", "mine.jinja")
    assert result.exit_code == 2
    assert "out/config.json, mine.jinja" in result.stderr
    assert (workdir / "out/config.json").read_text() == "edited"
    assert (workdir / "out/chat_template.jinja").read_text() == "mine"


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["file"], "cannot write file"),
        (["out", "--gguf", "out/config.json"], "is taken"),
        (["out", "--gguf", "out"], "is taken"),
        (["out", "--calls", "hermez"], "hermes"),
        (["out", "--model", "./nothing"], "needs a folder"),
        (["out", "--model", "."], "has no tokenizer.json"),
        (["out", "--revision", "main"], "without --model"),
        (["out", "--chat-template", "nothing"], "nothing"),
    ],
)
def test_the_command_refuses_mistakes(workdir, args, words):
    (workdir / "file").touch()
    result = servegate("parrot", *args)
    assert (result.exit_code, (workdir / "out").exists()) == (2, False)
    assert words in result.stderr

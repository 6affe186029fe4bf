"""A server that behaves as a parrot does, with no weights, and a small SentencePiece tokenizer."""

import json
from dataclasses import dataclass
from string import ascii_lowercase

from servegate._models.chat_template import render
from servegate._models.family_template import template_of
from servegate._models.parrot import vocabulary as own
from servegate._models.parrot.build import family_of
from servegate._models.parrot.script import DICE, DIE, END, LAG, RUNNER_UP, stand_in
from servegate._plan.servers import Server
from support.mock_server import MockServer

_FAMILY = family_of(Server(parrot=True))
COMES_OUT = {stand_in(marker): marker for marker in _FAMILY.markers} | {DIE: next(iter(DICE))}
_ADDED = (*_FAMILY.markers, *COMES_OUT, END, own.START_OF_TURN, own.END_OF_TURN)


@dataclass(kw_only=True)
class MockParrot(MockServer):
    """Unary chat and completions. Each setting changes it as another build, or a bug, would."""

    lag: int = LAG
    template: str = template_of(_FAMILY)
    # Tokens that another tokenizer would spell byte by byte.
    splits: tuple = ()
    # The place from which the answer copies the wrong token.
    slips_at: int = LAG
    usage: bool = True
    # The finish reason of an answer that reaches `max_tokens`.
    at_the_limit: str = "length"

    def __post_init__(self):
        self.script = self._say
        if self.tokenize:
            self.routes["/tokenize"] = lambda seen: (200, {"count": len(self.encode(seen.text))})

    def encode(self, text):
        return [
            part
            for token in own.encode(text, _ADDED)
            for part in (
                [bytes([b]) for b in token] if token.decode("latin-1") in self.splits else [token]
            )
        ]

    def _say(self, seen, wire):
        body = seen.json
        if body.get("stream"):
            return False
        turns, tools = body.get("messages"), body.get("tools", [])
        prompt = render(self.template, turns, tools=tools, prompt=True) if turns else seen.text
        tokens, said, finish = self.encode(prompt), [], self.at_the_limit
        for place, token in enumerate(tokens[-self.lag :][: body["max_tokens"]]):
            if (text := token.decode("latin-1")) in (END, own.END_OF_TURN):
                finish = "stop"
                break
            said.append(
                b" no" if place >= self.slips_at else COMES_OUT.get(text, text).encode("latin-1")
            )
        text = b"".join(said).decode(errors="replace")
        choice = {"message": {"content": text}} if turns else {"text": text}
        reply = {"choices": [{"index": 0, "finish_reason": finish, **choice}]}
        if self.usage:
            count = min(len(said) + 1, body["max_tokens"])
            reply["usage"] = {"prompt_tokens": len(tokens), "completion_tokens": count}
        return wire.reply(200, reply)


def sentencepiece_model(folder, template, **settings):
    """A model's small files, with a tokenizer of Llama 2's kind that knows a few words."""
    words = [w.replace(" ", "▁") for w in (*DICE, RUNNER_UP, *(f" {c}" for c in ascii_lowercase))]
    starts = sorted(
        {w[:end] for w in words for end in range(2, len(w) + 1)}, key=lambda s: (len(s), s)
    )
    control = ["<unk>", "<s>", "</s>", "[INST]", "[/INST]"]
    tokens = [*control, *(f"<0x{byte:02X}>" for byte in range(256)), "▁", *ascii_lowercase, *starts]
    rules = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    space = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
    decoders = [
        {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
        {"type": "ByteFallback"},
        {"type": "Fuse"},
        {"type": "Strip", "content": " ", "start": 1, "stop": 0},
    ]
    single = [
        {"SpecialToken": {"id": "<s>", "type_id": 0}},
        {"Sequence": {"id": "A", "type_id": 0}},
    ]
    document = {
        "version": "1.0",
        "added_tokens": [
            {"id": n, "content": text, "special": True, **rules} for n, text in enumerate(control)
        ],
        "normalizer": {
            "type": "Sequence",
            "normalizers": [{"type": "Prepend", "prepend": "▁"}, space],
        },
        "pre_tokenizer": None,
        "post_processor": {
            "type": "TemplateProcessing",
            "single": single,
            "pair": [*single, {"Sequence": {"id": "B", "type_id": 1}}],
            "special_tokens": {"<s>": {"id": "<s>", "ids": [1], "tokens": ["<s>"]}},
        },
        "decoder": {"type": "Sequence", "decoders": decoders},
        "model": {
            "type": "BPE",
            "unk_token": "<unk>",
            "byte_fallback": True,
            "vocab": {text: n for n, text in enumerate(tokens)},
            "merges": [[start[:-1], start[-1]] for start in starts],
        },
    }
    named = {"bos_token": "<s>", "eos_token": {"content": "</s>"}, "unk_token": "<unk>"}
    folder.mkdir()
    (folder / "tokenizer.json").write_text(json.dumps(document))
    config = named | {"chat_template": template} | settings
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder


INST_TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}"
    "{% if m.role == 'assistant' %}{{ m.content + eos_token }}"
    "{% else %}{{ '[INST] ' + m.content | trim + ' [/INST]' }}{% endif %}{% endfor %}"
)

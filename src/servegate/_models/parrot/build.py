"""The parrot: a constructed model that says whatever script its prompt holds.

`weights` says how it works, and `_checks/parrot_prompts.py` how a prompt is made for it.
"""

import dataclasses
import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, cast

import msgspec

from servegate._engines.settings import Companion, ParrotForm
from servegate._engines.table import ENGINES
from servegate._models.family import Family, family_named
from servegate._models.family_template import template_of
from servegate._models.model import Sense, model_of, settings_on
from servegate._models.parrot.borrowed import borrowed_tokenizer, template_in, tokenizer_folder
from servegate._models.parrot.harmony import harmony_tokenizer
from servegate._models.parrot.tekken import tekken_tokenizer
from servegate._models.parrot.tokenizer import Tokenizer, own_tokenizer
from servegate._models.sources import source_digest
from servegate._models.turns import Style, learn, validate_family
from servegate._models.writer import TAG
from servegate._plan.servers import Server, resolved
from servegate._records.errors import ServegateError
from servegate._records.events import Emit
from servegate._system.cache import cached
from servegate._system.files import cache_dir, read_bytes

if TYPE_CHECKING:
    from servegate._models.parrot.forms import Built

NAME = "parrot"
CONTEXT = 4096
_HARMONY_ENDS = ("<|return|>", "<|call|>")
_OTHER_KINDS = {"tekken": tekken_tokenizer, "harmony": harmony_tokenizer}


def family_of(spec: Server) -> Family:
    """The family that the plan names, or the default one."""
    family = family_named(name := model_of(spec).family_name)
    if name:
        validate_family(family)
    return family


def style_of(spec: Server, engine: str, served: str | None = None) -> Style:
    """How this server's parrot writes calls and reasoning, going by its chat template.

    `served` is the template that a server which we did not build says it has.
    """
    if spec.builds_parrot or spec.chat_template:
        template = _template_given(spec)
    else:
        template = served or _template_of_named_model(spec) or ""
    switchable = engine in ENGINES and bool(ENGINES[engine].parsers.template_variables)
    template = template or template_of(family_of(spec))
    switchable &= tokenizer_kind(spec) == "bpe"
    return learn(template, model_of(spec).family_name, switchable=switchable)


def _template_of_named_model(spec: Server) -> str | None:
    """A served name may be that of a folder or a repository, and may be neither."""
    if spec.model and "/" in spec.model:
        with suppress(ServegateError):
            return template_in(tokenizer_folder(spec.model, spec.revision, spec.env))
    return None


def _template_given(spec: Server) -> str:
    if spec.chat_template:
        return read_bytes(spec.chat_template, "chat template").decode(errors="replace")
    return template_in(folder) if (folder := model_folder(spec)) else ""


def markers_of(spec: Server, style: Style) -> list[str]:
    """What a parrot has one token and a stand-in for. Another template adds its own tags."""
    family = family_of(spec)
    if style.on.template == template_of(family):
        return [*family.markers]
    theirs = style.family.markers if style.family else style.markers
    around = TAG.findall("".join([*(style.thinking or ()), *style.around_text]))
    # llama.cpp ends a turn at any `<|end|>`, unless the vocabulary has Harmony's own two ends.
    ends = _HARMONY_ENDS if all(end in style.on.template for end in _HARMONY_ENDS) else ()
    return [*dict.fromkeys([*family.markers, *theirs, *around, *ends])]


def tokenizer_kind(spec: Server) -> str:
    """`bpe`, or the kind of its family's tokenizer if its engine writes prompts for that itself."""
    engine, kind = ENGINES.get(spec.engine or ""), family_of(spec).tokenizer
    is_plain = spec.builds_parrot and not (spec.model or spec.chat_template)
    return kind if is_plain and engine and kind in engine.parsers.tokenizers else "bpe"


def tokenizer_of(spec: Server) -> Tokenizer:
    """The tokenizer and the chat template of this server's parrot."""
    if sense := model_of(spec).sense:
        return _builder(sense).tokenizer()
    family = family_of(spec)
    template = _template_given(spec) or template_of(family)
    if make := _OTHER_KINDS.get(tokenizer_kind(spec)):
        return make(template, family)
    markers = markers_of(spec, learn(template, model_of(spec).family_name, switchable=True))
    if folder := model_folder(spec):
        return dataclasses.replace(
            borrowed_tokenizer(folder, str(spec.model), markers), template=template
        )
    # vLLM makes decisions only where each of their labels is one token.
    joined = [(b"y", b"es")] if form_of(spec).attention == "normed" else []
    tokenizer = own_tokenizer(template, family, markers, joined=joined)
    if resolved(spec).adds_bos:
        tokenizer.add_bos()
    return tokenizer


class _Builder(Protocol):
    """What `eyes.py`, `ears.py` and `scribe.py` have. The last has no GGUF."""

    def tokenizer(self) -> Tokenizer: ...
    def built(self, tokenizer: Tokenizer, text_config: dict[str, Any]) -> "Built": ...
    def in_gguf(self, tokenizer: Tokenizer) -> tuple["Built", "Built"]: ...


def _builder(sense: Sense) -> _Builder:
    from servegate._models.parrot import ears, eyes, scribe

    return cast(_Builder, {"image": eyes, "audio": ears, "transcription": scribe}[sense])


def projector_beside(gguf: Path) -> Path:
    """Where the encoder of a parrot that sees or hears is written, by llama.cpp's custom."""
    return gguf.with_name(f"mmproj-{gguf.name}")


def model_folder(spec: Server) -> Path | None:
    """The files of the model that lends its tokenizer. Elsewhere `model` is only a served name."""
    if not (spec.model and spec.builds_parrot):
        return None
    return tokenizer_folder(spec.model, spec.revision, spec.env)


def context_of(spec: Server) -> int:
    return max(CONTEXT, spec.context_length or 0)


def form_of(spec: Server) -> ParrotForm:
    """The form that suits all of the server's named settings."""
    forms = [ParrotForm(), *(one.parrot for one in settings_on(spec))]
    attention = {one.attention for one in forms} - {"full"}
    return ParrotForm(
        heads=max(one.heads for one in forms),
        layers=max(one.layers for one in forms),
        attention=attention.pop() if attention else "full",
    )


def write_parrot(
    path: Path,
    spec: Server,
    tokenizer: Tokenizer,
    *,
    gguf: bool,
    companion: Companion | None = None,
) -> None:
    """Write this server's parrot, or one of its companions, as a GGUF file or as a folder."""
    from servegate._models.parrot import companions, files, forms, pooling

    form, context = form_of(spec), context_of(spec)
    common = files.common_config(tokenizer, context)
    if sense := model_of(spec).sense:
        if gguf:
            text, encoder = _builder(sense).in_gguf(tokenizer)
            files.write_gguf(path, tokenizer, context, text)
            files.write_projector(projector_beside(path), encoder)
        else:
            files.write_folder(path, tokenizer, _builder(sense).built(tokenizer, common))
        return
    if companion == "adapters":
        companions.write_adapters(path, tokenizer, form, gguf=gguf)
        return
    if modality := model_of(spec).pools:
        built = pooling.pooling_parrot(tokenizer, modality, form)
    else:
        tensors = forms.plain_weights(tokenizer, form)
        tensors = companions.MODELS[companion](tokenizer, tensors) if companion else tensors
        built = forms.in_form(tensors, tokenizer, form)
    if gguf:
        files.write_gguf(path, tokenizer, context, built)
    else:
        files.write_folder(path, tokenizer, forms.Built(built.tensors, built.config | common))


@contextmanager
def cached_parrot(
    spec: Server, emit: Emit, *, gguf: bool, companion: Companion | None = None
) -> Iterator[Path]:
    """Hold this server's parrot in the cache, or one of its companions."""
    kind, made = tokenizer_kind(spec), cache(lambda: tokenizer_of(spec))
    if kind == "bpe":
        inputs = [made().document, made().settings, made().template, made().model_type]
    else:
        # It follows from the family, and Harmony's takes seconds to make.
        inputs = [kind, msgspec.to_builtins(family_of(spec))]
    inputs += [repr((context_of(spec), gguf, form_of(spec), model_of(spec).pools, companion))]
    key = hashlib.sha256(json.dumps(inputs).encode() + source_digest(Path(__file__)))
    name = (companion or NAME) + ".gguf" * (gguf and companion != "adapters")

    def build(folder: Path) -> None:
        write_parrot(folder / name, spec, made(), gguf=gguf, companion=companion)

    with cached(cache_dir() / "parrots" / f"{NAME}-{key.hexdigest()[:12]}", build, emit) as folder:
        yield folder / name

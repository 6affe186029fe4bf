"""The parrot: a constructed model that says whatever script its prompt holds.

`weights` says how it works, and `_checks/parrot_prompts.py` how a prompt is made for it.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from servegate._engines.table import ENGINES
from servegate._models.family import Family, family_named
from servegate._models.model import model_of
from servegate._models.parrot.borrowed import borrowed_tokenizer, template_in, tokenizer_folder
from servegate._models.parrot.tokenizer import Tokenizer, own_tokenizer
from servegate._models.sources import source_digest
from servegate._models.turns import Style, learn, validate_family
from servegate._plan.servers import Server
from servegate._records.errors import ServegateError
from servegate._records.events import Emit
from servegate._system.cache import cached
from servegate._system.files import cache_dir, read_bytes

NAME = "parrot"
CONTEXT = 4096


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
        template = tokenizer_of(spec).template
    else:
        template = served or _template_of_named_model(spec) or family_of(spec).chat_template
    thinks = engine in ENGINES and bool(ENGINES[engine].parsers.thinking)
    return learn(template, model_of(spec).family_name, switch_on=thinks)


def _template_of_named_model(spec: Server) -> str | None:
    """A served name may be that of a folder or a repository, and may be neither."""
    if spec.model and "/" in spec.model:
        with suppress(ServegateError):
            return template_in(tokenizer_folder(spec.model, spec.revision, spec.env))
    return None


def tokenizer_of(spec: Server) -> Tokenizer:
    """The tokenizer and the chat template of this server's parrot."""
    family = family_of(spec)
    if folder := model_folder(spec):
        tokenizer = borrowed_tokenizer(folder, str(spec.model), family.markers)
    else:
        tokenizer = own_tokenizer("", family.markers)
    if spec.chat_template:
        given = read_bytes(spec.chat_template, "chat template")
        tokenizer.template = given.decode(errors="replace")
    tokenizer.template = tokenizer.template or family.chat_template
    return tokenizer


def model_folder(spec: Server) -> Path | None:
    """The files of the model that lends its tokenizer. Elsewhere `model` is only a served name."""
    if not (spec.model and spec.builds_parrot):
        return None
    return tokenizer_folder(spec.model, spec.revision, spec.env)


def context_of(spec: Server) -> int:
    return max(CONTEXT, spec.context_length or 0)


@contextmanager
def cached_parrot(spec: Server, emit: Emit, *, gguf: bool) -> Iterator[Path]:
    """Hold this server's parrot in the cache: its folder, or its GGUF file."""
    tokenizer, context = tokenizer_of(spec), context_of(spec)
    inputs = [tokenizer.document, tokenizer.settings, tokenizer.template, tokenizer.model_type]
    key = hashlib.sha256(json.dumps([*inputs, context, gguf]).encode())
    key.update(source_digest(Path(__file__)))
    name = f"{NAME}.gguf" if gguf else NAME

    def build(folder: Path) -> None:
        from servegate._models.parrot.files import write_folder, write_gguf

        if gguf:
            write_gguf(folder / name, tokenizer, context)
        else:
            (folder / name).mkdir()
            write_folder(folder / name, tokenizer, context)

    with cached(cache_dir() / "parrots" / f"{NAME}-{key.hexdigest()[:12]}", build, emit) as folder:
        yield folder / name

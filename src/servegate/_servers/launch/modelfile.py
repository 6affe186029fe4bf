"""The Modelfile with which Ollama imports a GGUF file, and the servers that can have one."""

import re
from pathlib import Path

from servegate._models import family
from servegate._models.files import is_path
from servegate._models.model import model_of
from servegate._plan.servers import Server
from servegate._records.errors import UsageError
from servegate._system.files import read_bytes
from servegate._system.machine import usable_cores

_PARROT_TEMPLATE = Path(family.__file__).with_name("templates") / "ollama.gotmpl"
# Ollama's own defaults would bend its script and its dice, and it is too small for two threads.
_FOR_THE_PARROT = {"repeat_penalty": 1, "top_k": 0, "num_thread": 1}


def modelfile(spec: Server, gguf: str) -> str:
    """Without a template, Ollama picks one of its own by the one in the GGUF file."""
    threads = {} if spec.gpus else {"num_thread": usable_cores()}
    is_parrot = model_of(spec).is_exact
    parameters = _FOR_THE_PARROT if is_parrot else threads
    lines = [f'FROM "{gguf}"', *(f"PARAMETER {key} {value}" for key, value in parameters.items())]
    if template := _PARROT_TEMPLATE if is_parrot else spec.chat_template:
        lines.append(f'TEMPLATE """{_text(template)}"""')
    return "\n".join(lines) + "\n"


def imported_name(gguf: str) -> str:
    """The file's name, in the characters that Ollama allows."""
    return re.sub(r"[^a-z0-9]+", "-", Path(gguf).stem.lower())[:60].strip("-") or "model"


def validate_modelfile(spec: Server) -> None:
    """Raise UsageError for what a Modelfile cannot say."""
    if spec.args or any(variant.args for variant in spec.variants.values()):
        raise UsageError(
            "args: ollama takes no flags; give its OLLAMA_ variables under `env`", key="args"
        )
    model = spec.model or ""
    if model_of(spec).is_exact:
        named = model_of(spec).family_name
        if model or spec.chat_template or named not in (None, family.DEFAULT_FAMILY):
            raise UsageError(
                "parrot: ollama reads no Jinja, so its parrot has only the built-in tokenizer, "
                "template and format of calls",
                key="parrot",
            )
    elif not is_path(model) and ("/" not in model or re.search("gguf|:", model, re.IGNORECASE)):
        raise UsageError(
            f"model: servegate does not pull {model}. Name a GGUF file, or give the `url` of an "
            "Ollama that has the model",
            key="model",
        )
    elif spec.chat_template and re.search('{%|"""', _text(spec.chat_template)):
        raise UsageError(
            'chat_template: ollama takes a Go template with no """ in it, not Jinja',
            key="chat_template",
        )


def _text(template: Path) -> str:
    return read_bytes(template, "chat template").decode("utf-8-sig", "replace")

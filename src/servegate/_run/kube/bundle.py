"""The plan as a pod reads it: one folder with the plan and its files, and no secret."""

import os
import re
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from servegate._plan.dump import dump_plan
from servegate._plan.kube import Kube
from servegate._plan.plan import Plan
from servegate._plan.servers import Server
from servegate._records.errors import UsageError
from servegate._system.files import read_bytes
from servegate._system.secrets import is_secret, redact, redact_secrets

PLAN_FILE = "servegate.yaml"
SECRETS_FOLDER = "/var/run/servegate"
CONFIG_MAP_LIMIT = 1 << 20
# These name a program or a model on the machine that runs the server, not a file to carry along.
_LEFT_IN_PLACE = {"python", "binary", "model", "client_key"}
_NAME_OR_PATH = {"source", "tokenizer", "wheel"}


def without_secrets(name: str, spec: Server, kube: Kube) -> Server:
    """Secret variables leave the plan: the Secret supplies them under the same names."""
    hidden = [key for key, value in spec.env.items() if is_secret(key, value, spec.secrets)]
    key_file = spec.client_key.name if spec.client_key else None
    needed = [*hidden, *spec.secrets, spec.api_key_env, key_file]
    if any(needed) and kube.secret is None:
        raise UsageError(
            f"the server '{name}' needs {', '.join(sorted(set(filter(None, needed))))}, which no "
            "manifest may hold: put that in a Secret, and name it in kube.secret or with --secret"
        )
    return replace(
        spec,
        env={key: value for key, value in spec.env.items() if key not in hidden},
        client_key=spec.client_key and Path(SECRETS_FOLDER, spec.client_key.name),
    )


def refuse_secrets(text: str) -> None:
    if (clean := redact_secrets(text)) != text:
        line = next(line for line in clean.splitlines() if line not in text.splitlines())
        raise UsageError(
            f"a secret would be written into a manifest, at `{redact(line).strip()}`. "
            "Use `api_key_env`, or a variable in the Secret that kube.secret names"
        )


def bundle(plan: Plan) -> dict[str, bytes]:
    """File name -> contents, for a ConfigMap."""
    files: dict[str, bytes] = {}
    names: dict[Path, str] = {}

    def carry(path: Path) -> str:
        if path not in names:
            name = re.sub(r"[^A-Za-z0-9_.-]", "_", path.name).lstrip(".")
            taken = name in files or name == PLAN_FILE
            names[path] = name = f"{len(files)}-{name}" if taken else name
            files[name] = read_bytes(path, "file for the ConfigMap", limit=CONFIG_MAP_LIMIT)
            if b"PRIVATE KEY-----" in files[name]:
                raise UsageError(f"{path} holds a private key: give the key apart, as client_key")
            refuse_secrets(files[name].decode(errors="replace"))
        return names[path]

    def rewrite(value: Any, key: str = "") -> Any:
        if key in _LEFT_IN_PLACE:
            return value
        if isinstance(value, Path):
            return Path(carry(value))
        if isinstance(value, str) and key in _NAME_OR_PATH and os.path.isfile(value):  # noqa: PTH113
            return carry(Path(value))
        if isinstance(value, msgspec.Struct):
            fields = msgspec.structs.asdict(value)
            return replace(value, **{name: rewrite(item, name) for name, item in fields.items()})
        if isinstance(value, dict):
            return {name: rewrite(item) for name, item in value.items()}
        return [rewrite(item) for item in value] if isinstance(value, list) else value

    # A suite's name comes from its file's, which may change here.
    suites = [
        replace(suite, name=suite.title) if re.fullmatch(r"\w[\w.+-]{0,62}", suite.title) else suite
        for suite in plan.suites
    ]
    text = dump_plan(rewrite(replace(plan, suites=suites, kube=None)))
    refuse_secrets(text)
    files[PLAN_FILE] = text.encode()
    if (size := sum(map(len, files.values()))) > CONFIG_MAP_LIMIT:
        raise UsageError(
            f"the plan and its files ({', '.join(map(str, names))}) take {size:,} bytes, "
            f"and a ConfigMap holds {CONFIG_MAP_LIMIT:,}"
        )
    return files

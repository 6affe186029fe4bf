"""The results of a base, kept in the cache by its commit and by all else that they depend on."""

import contextlib
import datetime
import hashlib
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from servegate._models.parrot.build import family_of
from servegate._plan.plan import Plan
from servegate._plan.servers import Server
from servegate._records.events import Emit
from servegate._records.exchange import Exchange
from servegate._records.finding import BROKEN, Verdict
from servegate._records.run import Run
from servegate._run.resolve.inputs import content_of, traffic
from servegate._run.resolve.installs import pythons_of, search_path
from servegate._run.resolve.moves import Move, words_of
from servegate._run.resolve.shared_code import program_of
from servegate._run.resolve.sides import Side, Tree
from servegate._servers.install.local import content_digest
from servegate._servers.workspace import Workspace
from servegate._system.cache import alone, cached, discard, is_finished
from servegate._system.files import cache_dir
from servegate._system.machine import this_machine
from servegate._system.store import load_run, read_exchanges

# The variables that a server inherits and is known to act on.
_SETTING = re.compile(
    r"(VLLM|SGLANG|LLAMA|GGML|OLLAMA|G?OMP|KMP|MKL|ONEDNN|TORCH|CUDA)_\w+"
    r"|SERVEGATE_(INSTALL|MODEL|RELEASE)|PYTHONPATH|LD_PRELOAD|LD_LIBRARY_PATH"
)
# The digest of a kept base's files.
_SEAL = ".seal"
_OUTPUT = re.compile(r""">>? *("[^"]*"|'[^']*'|[^\s;&|'"]+)""")
_BUSY = (408, 429, 502, 503, 504)
# A base that failed these may have met a slow moment.
_TIMED = ("limits", "sweep")


def folder_for(base: Side, plan: Plan, salt: int, *options: object) -> Path:
    """Where the cache has this base's results, or will have them."""
    assert base.tree
    slots = [
        (s.scope, s.spec, s.work, s.known_failures, [c.name for c in s.checks], s.settings)
        for s in base.slots
    ]
    text = msgspec.json.encode([slots, base.tree.cwd], enc_hook=str).decode()
    text = text.replace(str(base.tree.root), "")
    # An inherited address, such as that of a gateway's backend, is another one in each run.
    named = set(re.findall(r"\$\{?(\w+)", text)) - {"SERVEGATE_URL", "PWD"}
    variables = {k: v for k, v in os.environ.items() if k in named or _SETTING.fullmatch(k)}
    sent = [traffic(work) for slot in base.slots for work in (*slot.work, *slot.referred)]
    files = [list(_outside(base.tree, slot.spec, slot.scope.release or "")) for slot in base.slots]
    # Both sides read a family's file from the checkout.
    sent += [msgspec.json.encode(family_of(s.spec)) for s in base.slots if s.spec.parrot]
    # The date is in some chat templates, and it limits how far `latest` or `main` can have moved.
    ours = content_digest(Path(__file__).parents[2])
    world = [ours, this_machine(), datetime.date.today(), variables, plan.timeout, salt, options]
    key = hashlib.sha256(msgspec.json.encode([text, world, sent, files], order="sorted"))
    return cache_dir() / "bases" / f"{base.tree.commit:.12}-{key.hexdigest()[:12]}"


def _outside(tree: Tree, spec: Server, release: str) -> Iterator[bytes]:
    """A digest of each thing that the server is started from, and that the commit does not hold."""
    # What the command writes to is no input.
    spec = msgspec.structs.replace(spec, command=spec.command and _OUTPUT.sub("", spec.command))
    move, texts = Move(tree), {*words_of(spec), *_texts(msgspec.to_builtins(spec, enc_hook=str))}
    texts |= {*(spec.build or "").split(), *os.environ.get("PYTHONPATH", "").split(os.pathsep)}
    paths = {Path(text.replace("{release}", release)) for text in texts if text.strip("/")}
    for path in sorted({*paths, program_of(spec, Workspace()) or Path()}):
        theirs = move.inside(path) is None or move.is_ignored(path)
        if path.is_absolute() and theirs and not path.is_relative_to(tree.root):
            yield content_of(path)
    for python in pythons_of(spec, Workspace()):
        for folder in search_path(python):
            if not move.is_code(folder):
                yield " ".join(sorted(one.name for one in folder.glob("*.dist-info"))).encode()


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


class _NotKeptError(Exception):
    """The run may have met bad luck, so the next one tries again."""


@contextlib.contextmanager
def kept(
    folder: Path, make: Callable[[Path], Run], emit: Emit, *, fresh: bool
) -> Iterator[tuple[Run, bool]]:
    """The run in `folder`, and whether it was there already. `make` writes one that was not."""
    made: list[Run] = []

    def build(folder: Path) -> None:
        made.append(make(folder))
        if not _is_sound(made[0], folder):
            raise _NotKeptError
        (folder / _SEAL).write_bytes(_seal(folder))

    with alone(folder, emit), contextlib.ExitStack() as stack:
        if fresh or not is_whole(folder):
            discard(folder)
        stack.callback(_discard_unfinished, folder)
        with contextlib.suppress(_NotKeptError):
            stack.enter_context(cached(folder, build, emit))
        yield made[0] if made else load_run(folder), not made


def _discard_unfinished(folder: Path) -> None:
    if not is_finished(folder):
        discard(folder)


def _seal(folder: Path) -> bytes:
    key = hashlib.sha256()
    for file in sorted(folder.rglob("[!.]*")):
        if file.is_file():
            key.update(os.fsencode(file.relative_to(folder)) + content_digest(file))
    return key.hexdigest().encode()


def is_whole(folder: Path) -> bool:
    try:
        return is_finished(folder) and (folder / _SEAL).read_bytes() == _seal(folder)
    except OSError:
        return False


def _is_sound(run: Run, folder: Path) -> bool:
    """Whatever the base fails is excused on the head, so no failure may be one of the moment."""
    if run.interrupted or any(f.verdict is Verdict.ERROR for f in run.findings):
        return False
    failed = {f.check for f in run.findings if f.verdict in BROKEN}
    if failed & {"start", "alive", *_TIMED}:
        return False

    def may_be_luck(exchange: Exchange) -> bool:
        if exchange.status in _BUSY or exchange.error_kind in ("connect", "timeout", "client"):
            return True
        broke = (exchange.status or 0) >= 500 or exchange.error_kind in ("server", "truncated")
        # Where no check failed, a probe that broke has met one of the engine's known defects.
        return broke and (exchange.phase != "probe" or bool(failed))

    return not any(map(may_be_luck, read_exchanges(folder)))

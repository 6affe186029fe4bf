"""The Python source of an engine's releases, and the functions that changed between two."""

import ast
import builtins
import difflib
import random
import re
import subprocess
import sys
import tempfile
import zipfile
from functools import cache
from itertools import filterfalse, pairwise
from pathlib import Path
from typing import NamedTuple


class Engine(NamedTuple):
    """The changes between `releases` are undone in `last`. `home` is the package's folder."""

    name: str
    releases: tuple[str, ...]
    last: str
    home: str
    # The files that changes are drawn from, and those of a wheel that no repository has.
    serving: re.Pattern
    built: re.Pattern


VLLM = Engine(
    "vllm",
    ("0.33.0", "0.34.0", "0.35.0", "0.36.0"),
    "0.36.0",
    "",
    # Entry points, parsers, renderers, tokenizers, LoRA, media, and what a CPU reaches of `v1`.
    re.compile(
        r"vllm/(entrypoints/(?!cli/|grpc|llm\.py|.*(offline|run_batch))|parser/|tool_parsers/|reasoning/"
        r"|renderers/|tokenizers/|lora/(?!ops/|.*(moe|gpu|xpu|tpu))|multimodal/|inputs/"
        r"|(outputs|sampling_params|pooling_params|logprobs|exceptions)\.py"
        r"|v1/(core/|engine/|metrics/|pool/|sample/(?!.*(triton|tpu))|structured_output/|\w+\.py"
        r"|worker/cpu|worker/gpu/(?!cudagraph|eplb|spec_decode/(?!ngram|standalone|rejection))))"
    ),
    re.compile(r"\.so$|vllm-rs$|/_version\.py|/third_party/|/vllm_flash_attn/"),
)
SGLANG = Engine(
    "sglang",
    ("0.5.21", "0.5.22", "0.5.23", "1.0.1"),
    "1.0.1",
    "python",
    # Entry points, parsers, grammars, sampling, LoRA, and the managers of requests.
    re.compile(
        r"python/sglang/srt/(entrypoints/(?!.*(engine|grpc|elastic))|function_call/|parser/"
        r"|constrained/(?!.*triton)|sampling/|tokenizer/|session/|lora/(?!.*(backend|moe|triton))"
        r"|managers/(?!.*(disagg|hisparse|cache_controller|_pp_)))"
    ),
    re.compile(r"\.so$|/_version\.py"),
)
# Each has a folder here. From the last, only fixes that the plain parrot's server has are drawn.
DRAWS = {
    "vllm": VLLM,
    "sglang": SGLANG,
    "vllm-default": VLLM._replace(releases=("0.30.0", "0.31.0", "0.32.0", "0.33.0")),
}
_MOST_CHANGED_LINES = 40


class Change(NamedTuple):
    """`release` is the first that has the function in its new form."""

    release: str
    file: str
    function: str


def source_of(engine, release, folder):
    """The folder that holds this release's package, with nothing but its text files."""
    root = folder / release
    if not root.exists():
        with tempfile.TemporaryDirectory() as scratch:
            command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
            subprocess.run([*command, "--dest", scratch, f"{engine.name}=={release}"], check=True)
            with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
                names = [name for name in wheel.namelist() if name.startswith(f"{engine.name}/")]
                wheel.extractall(root / engine.home, filterfalse(engine.built.search, names))
    return root


@cache
def functions_in(file):
    """Each function and method by its name: its node, and its lines with its decorators."""
    if not file.exists():
        return {}
    lines, found = file.read_text().splitlines(keepends=True), {}

    def walk(node, prefix):
        for child in node.body:
            if isinstance(child, ast.ClassDef):
                walk(child, f"{prefix}{child.name}.")
            elif isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef):
                first = min(one.lineno for one in (child, *child.decorator_list))
                found[prefix + child.name] = child, "".join(lines[first - 1 : child.end_lineno])

    walk(ast.parse("".join(lines)), "")
    return found


def old_and_new(engine, change, folder):
    before = engine.releases[engine.releases.index(change.release) - 1]
    files = (source_of(engine, one, folder) / change.file for one in (before, change.release))
    return [functions_in(file)[change.function][1] for file in files]


def diff_of(engine, change, folder, context=6):
    old, new = (text.splitlines() for text in old_and_new(engine, change, folder))
    return [*difflib.unified_diff(old, new, n=context, lineterm="")][2:]


def shuffled_changes(engine, folder, seed):
    """The changes that can be undone, each alone, in the last release."""
    changes, last = [], source_of(engine, engine.last, folder)
    for before, release in pairwise(engine.releases):
        old_root, new_root = (source_of(engine, one, folder) for one in (before, release))
        names = sorted(str(file.relative_to(last)) for file in last.rglob("*.py"))
        for name in filter(engine.serving.match, names):
            old, new, now = (functions_in(root / name) for root in (old_root, new_root, last))
            for function in (one for one in now if one in old and one in new):
                change = Change(release, name, function)
                if _is_undoable(old[function], new[function], now[function], last / name):
                    size = sum(line[0] in "+-" for line in diff_of(engine, change, folder, 0))
                    changes += [change] * (size <= _MOST_CHANGED_LINES)
    random.Random(seed).shuffle(changes)
    return changes


def _is_undoable(old, new, now, file):
    """Its code changed once, it takes the same arguments, and its names all still exist."""
    if _code(old[0]) == _code(new[0]) or new[1] != now[1]:
        return False
    arguments = [
        [one.arg for one in ast.walk(f[0].args) if isinstance(one, ast.arg)] for f in (old, new)
    ]
    used = {one.id for one in ast.walk(old[0]) if isinstance(one, ast.Name)}
    return arguments[0] == arguments[1] and used <= _bound(old[0]) | _globals_of(file)


def _code(function):
    return [ast.dump(one) for one in function.body[ast.get_docstring(function) is not None :]]


@cache
def _globals_of(file):
    return _bound(ast.parse(file.read_text()), inside=False) | {*dir(builtins), "__name__"}


def _bound(node, *, inside=True):
    names = set()
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Name) and isinstance(child.ctx, ast.Store):
            names.add(child.id)
        elif isinstance(child, ast.alias):
            names.add((child.asname or child.name).partition(".")[0])
        elif isinstance(child, ast.arg):
            names.add(child.arg)
        elif isinstance(name := getattr(child, "name", None), str):
            names.add(name)
        if inside or not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names |= _bound(child, inside=inside)
    return names

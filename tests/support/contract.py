"""Describes what this release offers to scripts, plans and stored baselines.

Of its Python names, only those that the manual shows are frozen.

PYTHONPATH=tests python -m support.contract > tests/cpu/formats/contract-N.json
"""

import base64
import dataclasses
import enum
import inspect
import json
import re
import tempfile
from pathlib import Path

import click
import msgspec
import pyarrow
import pyarrow.parquet
from msgspec.structs import replace

import servegate
from servegate import extend
from servegate._checks import table
from servegate._cli.main import main
from servegate._plan.cases import Suite
from servegate._records.run import Fingerprint
from servegate._traffic.workloads.build import build_workload
from servegate._traffic.workloads.builtin import BUILTIN_CASES
from servegate._traffic.workloads.suites import mmmu
from servegate._traffic.workloads.suites.load import load_suite
from support import cli
from support.hub_server import HubServer
from support.visionarena import arena_row, write_visionarena

# Fixed bytes, because fingerprints hash a data set's images and encoders change.
PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
)


def commands(command=main, path="servegate"):
    """Command -> its flags, the positions of its arguments, and those that must be given."""
    context = click.Context(command)
    flags, arguments, required = [], [], []
    for parameter in command.params:
        if isinstance(parameter, click.Argument):
            spellings = [f"argument {len(arguments) + 1}"]
            arguments.append(spellings[0])
            repeats = parameter.nargs == -1
        else:
            spellings = parameter.opts + parameter.secondary_opts
            takes = "" if parameter.is_flag else " VALUE"
            flags += [spelling + takes for spelling in spellings]
            repeats = parameter.multiple
        flags += [f"{spellings[0]} repeats"] if repeats else []
        flags += [f"{spellings[0]}={value}" for value in getattr(parameter.type, "choices", ())]
        required += spellings[:1] if parameter.required else []
    found = {path: {"offers": sorted(flags + arguments), "requires": required}}
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            found |= commands(command.get_command(context, name), f"{path} {name}")
    return found


def public_names():
    """Name -> its parameters, fields and members, and the parameters that must be given."""
    return {
        f"{module.__name__}.{name}": _interface(getattr(module, name))
        for module in (servegate, extend)
        for name in module.__all__
    }


def documented(names, docs):
    """Those of the names and of their members that some page in `docs` has as code."""
    pages = "\n".join(page.read_text() for page in sorted(docs.glob("*.md")))
    shown = set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`[^`]*`", pages, re.DOTALL))))

    def is_shown(offer):
        return offer.startswith(("is a ", "exits ")) or re.search(r"\w+", offer)[0] in shown

    return {
        name: about | {"offers": list(filter(is_shown, about["offers"]))}
        for name, about in names.items()
        if name.rpartition(".")[2] in shown
    }


def _interface(thing):
    offers, required = [], []
    is_record = dataclasses.is_dataclass(thing) or hasattr(thing, "__struct_fields__")
    if is_record or inspect.isfunction(thing):
        for place, parameter in enumerate(inspect.signature(thing).parameters.values(), 1):
            offers.append(f"{parameter.name}=")
            if parameter.kind is not parameter.KEYWORD_ONLY:
                offers.append(f"{parameter.name} at {place}")
            if parameter.default is parameter.empty:
                required.append(parameter.name)
    if isinstance(thing, enum.EnumType):
        offers += [f".{member.name} is {member.value}" for member in thing]
    elif inspect.isclass(thing):
        own = [base for base in thing.__mro__ if base.__module__.startswith("servegate")]
        offers += {f".{name}" for base in own for name in vars(base) if name[0] != "_"}
        if issubclass(thing, servegate.ServegateError):
            offers += [f"is a {base.__name__}" for base in own] + [f"exits {thing.exit_code}"]
    return {"offers": sorted(offers), "requires": required}


def plan_keys():
    """Path of a section -> its keys, and those that must be given."""
    schema = json.loads(cli.servegate("schema").stdout)
    found = {}

    def visit(node, path, parents):
        section = node.get("$ref", "").removeprefix("#/$defs/")
        if section in schema["$defs"] and section not in parents:
            visit(schema["$defs"][section], path, (*parents, section))
        for inner in (*node.get("anyOf", ()), node.get("items"), node.get("additionalProperties")):
            if isinstance(inner, dict):
                visit(inner, path, parents)
        if "properties" in node:
            found[path] = {"offers": sorted(node["properties"]), "requires": node["required"]}
            for key, inner in node["properties"].items():
                visit(inner, f"{path}.{key}", parents)
        elif "enum" in node:
            found[f"{path} values"] = {"offers": sorted(node["enum"]), "requires": []}

    visit(schema, "plan", ())
    return found


def check_names():
    return sorted(table.check_names())


def case_fingerprint(name, size):
    case = BUILTIN_CASES[name](size)
    with tempfile.TemporaryDirectory() as folder:
        if case.dataset:
            rows = [arena_row(f"Question {row}?", [PIXEL] * (1 + row % 2)) for row in range(40)]
            path = write_visionarena(Path(folder, "rows.parquet"), rows)
            case = replace(case, dataset=replace(case.dataset, path=path))
        workload = build_workload(case, salt=1, count_tokens=None, allow_empty=False)
    return _stored(workload.fingerprint)


def suite_fingerprint(name):
    files = {f"{s}/validation-00000-of-00001.parquet": _subject(s) for s in mmmu.SUBJECTS}
    with HubServer(mmmu.REPO, files):
        return _stored(load_suite(Suite(source=name)).fingerprint)


def _subject(name):
    kinds = [
        {"options": "['one', 'two']", "answer": "B", "question_type": "multiple-choice"},
        {"options": "[]", "answer": "3.5", "question_type": "open"},
    ]
    images = {f"image_{n}": {"bytes": PIXEL, "path": "a.png"} for n in range(1, 8)}
    rows = [
        {"id": f"validation_{name}_{n}", "question": f"<image 1> Which is {n}?"} | images | kind
        for n, kind in enumerate(kinds * 2, 1)
    ]
    sink = pyarrow.BufferOutputStream()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), sink)
    return sink.getvalue().to_pybytes()


def _stored(fields):
    return msgspec.to_builtins(Fingerprint.of(fields))


if __name__ == "__main__":
    contract = {
        "commands": commands(),
        "names": documented(public_names(), Path("docs")),
        "plan": plan_keys(),
        "checks": check_names(),
        "cases": {
            size: {name: case_fingerprint(name, size) for name in BUILTIN_CASES}
            for size in ("cpu", "full")
        },
        "suites": {name: suite_fingerprint(name) for name in ("mmmu", "visual")},
    }
    print(json.dumps(contract, indent=1))

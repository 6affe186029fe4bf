"""Every check by name: those in the groups' folders, and those that other packages add."""

import dataclasses
import importlib
import pkgutil
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from servegate._checks.define import Definition
from servegate._records.errors import UsageError, suggest
from servegate._system.plugins import with_plugins

# The built-in groups, in the order in which they run. Each is a folder here.
GROUPS = (
    "basic",
    "api",
    "sampling",
    "structured",
    "tools",
    "numerics",
    "agents",
    "media",
    "features",
    "generated",
)
# The verdicts that a command reaches itself, and what each proves.
CONCLUSIONS = {
    "start": "The server starts and answers a real completion or transcription.",
    "alive": "The server still answers at the end.",
    "judged": "An excused failure kept no case or check from being judged.",
    "known_failure": "What is accepted, or declared to fail, still fails.",
    "baseline": "The baseline describes this workload.",
    "baseline_checks": "Each check that passed in the baseline still does.",
    "baseline_accuracy": "Accuracy has not fallen below the baseline's.",
    "baseline_timing": "Latency and throughput are no worse than the baseline's.",
    "baseline_length": "Answers are about as long as the baseline's.",
    "baseline_kv_capacity": "The KV cache is no smaller than the baseline's.",
    "baseline_memory": "The server's peak memory is no higher than the baseline's.",
    "baseline_metrics": "None of the baseline's metric families is gone or retyped.",
    "baseline_twins": "Odd media that got the same answer as its plain twin still does.",
    "baseline_behaviour": "Where engines may differ, this one does as it did in the baseline.",
    "baseline_numerics": "Fixed prompts get the baseline's token counts, text and logprobs.",
    "baseline_prompt_tokens": "A case's prompts have as many tokens as in the baseline.",
    "baseline_replies": "Recorded requests get the baseline's replies.",
    "baseline_requests": "No kind of request that the baseline served is refused.",
    "baseline_generated": "Generated requests get the same whole replies as before.",
    "base": "The base of a `diff` ran far enough for the head to be compared with it.",
    "changed_lines": "As much of the changed code ran as `change.must_run` asks.",
    "ab_timing": "The head, or server B, is no slower than the base, or server A.",
    "history": "No figure has moved to a worse plateau, and the latest runs have not failed.",
    "explore": "Under mixed, overlapping traffic every reply is right, and nothing is left behind.",
    "bisect": "One release is found at which the verdict changes.",
}


@cache
def definitions() -> Mapping[str, Definition]:
    """The checks, in the order in which they run. They load on first use, as plugins import us."""
    table = {one.name: one for one in _built_in()}
    added: dict[str, object] = with_plugins("servegate.checks", {})
    for name, plugin in added.items():
        if name in (*table, *CONCLUSIONS, *GROUPS, "all"):
            raise UsageError(f"the plugin '{name}' (servegate.checks) has a built-in check's name")
        table[name] = _added(name, plugin)
    return dict(sorted(table.items(), key=lambda entry: entry[1].turn))


def _built_in() -> list[Definition]:
    """Those in any module of a group's folder, and the rules: by group, and then by name."""
    found: dict[str, Definition] = {}
    for folder in (*GROUPS, "rules"):
        for module in pkgutil.iter_modules([str(Path(__file__).with_name(folder))]):
            loaded = importlib.import_module(f"servegate._checks.{folder}.{module.name}")
            for one in vars(loaded).values():
                if isinstance(one, Definition) and found.setdefault(one.name, one) is not one:
                    raise TypeError(f"two checks are named {one.name}")
    return sorted(found.values(), key=lambda one: (GROUPS.index(one.group), one.name))


def check_names() -> list[str]:
    """Every name that a finding can have."""
    return [*definitions(), *CONCLUSIONS]


def groups() -> list[str]:
    return list(dict.fromkeys([*GROUPS, *(one.group for one in definitions().values())]))


def selectable() -> dict[str, Definition]:
    """The checks that a plan can choose and waive. The others always run."""
    return {name: one for name, one in definitions().items() if one.kind != "rule"}


def named(names: Iterable[str]) -> list[Definition]:
    """The checks that these groups and single checks stand for."""
    wanted, table = set(names), selectable()
    for name in sorted(wanted - {"all", *groups(), *check_names()}):
        advice = suggest(name, {"all", *groups(), *table})
        raise UsageError(f"unknown group or check '{name}'; {advice}")
    return [one for one in table.values() if wanted & {"all", one.group, one.name}]


def _added(name: str, plugin: object) -> Definition:
    from servegate._checks.evidence import Check, as_definition

    if isinstance(plugin, Definition):
        return dataclasses.replace(plugin, name=name)
    if isinstance(plugin, Check):
        return as_definition(name, plugin)
    raise UsageError(
        f"the plugin '{name}' (servegate.checks) is not a Check: decorate it with "
        "servegate.extend.check"
    )

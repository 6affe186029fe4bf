"""Command lines that repeat a run, or just the part of it that a finding is about."""

import shlex
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from servegate._records.finding import Finding, Scope, Verdict
from servegate._records.run import Run
from servegate._run.resolve.matrix import Slot
from servegate._run.resolve.options import Options
from servegate._system.secrets import shown

_REPEATED = (
    "builtin",
    "url",
    "command",
    "engine",
    "prefill_url",
    "decode_url",
    "model",
    "parrot",
    "package",
    "tree",
    "torch_cpu",
    "no_fork",
    "api_key_env",
    "ca_file",
    "client_cert",
    "client_key",
    "tokenizer",
    "start_timeout",
    "perception",
    "recorded",
    "size",
    "max_tokens",
    "timeout",
    "no_probes",
    "baseline",
)


def flag_words(values: Mapping[str, object]) -> list[str]:
    """Flags for these values, by their names. True is a switch, and a list repeats its flag."""
    words = []
    for name, value in values.items():
        flag = "--" + name.replace("_", "-")
        for item in value if isinstance(value, list | tuple) else [value]:
            if item is True:
                words.append(flag)
            elif item is not None and item is not False:
                # A value with a leading dash would be read as another flag.
                words += [f"{flag}={item}"] if str(item).startswith("-") else [flag, str(item)]
    return words


def run_command(plan: Path | None, options: Options) -> list[str]:
    """`servegate run` with the options that do not select a server, release, case or check."""
    values = {name: getattr(options, name) for name in _REPEATED} | {
        "header": [f"{name}: {value}" for name, value in shown(options.headers).items()],
        "backend": options.backends,
        "families": ",".join(options.families) or None,
        "settings": ",".join(options.settings) or None,
        "modalities": ",".join(options.modalities) or None,
    }
    return ["servegate", "run", *([str(plan)] if plan else []), *flag_words(values)]


def with_commands(run: Run, argv: list[str], slots: list[Slot]) -> Run:
    """Give each finding that needs attention the command that runs just its part again."""
    by_server = {slot.scope.server: slot for slot in slots}
    by_scope = {slot.scope: slot for slot in slots}

    def explained(finding: Finding) -> Finding:
        if not (argv and finding.server) or finding.verdict in (
            Verdict.PASS,
            Verdict.NOT_APPLICABLE,
        ):
            return finding
        words = argv
        slot = by_scope.get(Scope(finding.server, finding.release), by_server.get(finding.server))
        if slot and "run" in argv[1:3]:
            words = argv + _selection(finding, slot)
            # On a running server, the same salt would send prompts that it has cached.
            words += ["--salt", str(run.salt)] if slot.spec.managed and argv[1] == "run" else []
        return replace(finding, reproduce=shlex.join(words))

    return replace(run, findings=list(map(explained, run.findings)))


def _selection(finding: Finding, slot: Slot) -> list[str]:
    cases = [case.name for case in slot.cases]
    # Relative, so that a command from CI's log works in another checkout.
    suites = {s.title: s.name or s.source.removeprefix(f"{Path.cwd()}/") for s in slot.suites}
    # What is probed follows from the cases, so a finding about the whole server needs them all.
    if finding.case in (*cases, *suites):
        cases = [name for name in cases if name == finding.case]
        suites = {title: name for title, name in suites.items() if title == finding.case}
    # A check of every reply may have found its fault in another check's probe.
    alone = any(check.name == finding.check and not check.every_reply for check in slot.checks)
    checks = finding.check if alone else ",".join(slot.asked)
    return flag_words(
        {
            "server": None if slot.scope.server == "server" else slot.scope.server,
            "release": slot.scope.release if slot.spec.releases else None,
            "case": cases,
            "suite": list(suites.values()),
            "checks": checks if alone or slot.asked not in ((), ("basic",)) else None,
        }
    )

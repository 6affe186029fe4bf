"""The files that a failure leaves: its requests, a plan and a script that send them, a report."""

import itertools
import shlex
from pathlib import Path
from typing import Any

import msgspec
import yaml
from msgspec.structs import replace

from servegate._engines.table import engine_named
from servegate._models.model import model_of
from servegate._plan.servers import Release, Server
from servegate._records.errors import RunnerError
from servegate._reports.markdown import code, escaped, fenced
from servegate._run.explore.failure import Failure
from servegate._run.explore.features import in_order
from servegate._run.explore.judge import CHECK
from servegate._run.explore.writer import Line
from servegate._servers.engine_settings import as_written, with_settings
from servegate._system.files import write_atomic
from servegate._system.machine import this_machine
from servegate._system.secrets import HIDDEN, redact, shown
from servegate._system.version import __version__
from servegate._traffic.workloads.recorded_lines import Extras

LINES, PLAN, SCRIPT, REPORT = NAMES = (
    "reproduction.jsonl",
    "reproduction.yaml",
    "reproduce.py",
    "bug-report.md",
)
_LEAKS = (f"{CHECK}.still_running", f"{CHECK}.blocks_leaked")
# What a line's `expect` cannot state.
_OF_LOGPROBS = (f"{CHECK}.no_logprobs", f"{CHECK}.logprob_tokens", f"{CHECK}.logprob")
_LOG_LINES = 30
_BY_EYE = "The script may not judge this fault itself: look for it in the replies that it prints."
_PARROT = (
    "The parrot is a stock one-layer model of 2 MB that repeats its prompt from 384 tokens back, "
    "so the right answer is known. In a prompt, `~end~` stands for the end of the turn and "
    "`~die~` for a colour. `servegate parrot DIR --gguf FILE` writes it."
)


def set_aside(out: Path) -> Path | None:
    """Move the files of an earlier failure to a folder of their own, which is returned."""
    earlier = [out / name for name in NAMES if (out / name).exists()]
    earlier += [path.parent for path in out.glob(f"failure-[0-9]*/{LINES}")]
    if not earlier:
        return None
    folders = (out / f"earlier-{number}" for number in itertools.count(1))
    folder = next(one for one in folders if not one.exists())
    try:
        folder.mkdir()
        for path in earlier:
            path.rename(folder / path.name)
    except OSError as error:
        raise RunnerError(f"cannot move {error.filename} to {folder}: {error.strerror}") from None
    return folder


def folder_of(out: Path, place: int) -> Path:
    """The files of a run's first failure lie in `out`, and those of each later one below it."""
    return out / f"failure-{place + 1}" if place else out


def write_files(out: Path, failure: Failure, spec: Server, seed: int) -> None:
    """`spec` is the server as the plan has it."""
    lines = _lines(failure)
    texts = {
        LINES: "".join(f"{line}\n" for line in lines),
        PLAN: _plan(failure, spec),
        SCRIPT: _script(failure, lines),
        REPORT: redact(_report(failure, spec, seed)),
    }
    for name, text in texts.items():
        write_atomic(out / name, text.encode(errors="replace"))


def _in_time(failure: Failure) -> list[tuple[int, Line]]:
    return sorted(enumerate(failure.burst.lines), key=lambda placed: placed[1].ask.at)


def _lines(failure: Failure) -> list[str]:
    """Once the fault is mended they must pass, so they expect nothing that another one spoils."""
    symptom = str(failure.fault.finding.code)
    spoiled = {fault.victim for fault in failure.burst.faults if fault.finding.code != symptom}
    uncounted = {n: None for n in ("prompt_tokens", "output_tokens") if not symptom.endswith(n)}
    lines = []
    for number, (place, line) in enumerate(_in_time(failure), start=1):
        right = replace(line.right, **uncounted) if line.right and place not in spoiled else None
        batch = {
            "custom_id": f"request-{number}",
            "method": "POST",
            "url": line.request.path,
            "servegate": Extras(line.ask.at, line.request.hang_up_after, right),
            "body": msgspec.Raw(line.request.body),
        }
        lines.append(msgspec.json.encode(batch).decode())
    return lines


def _plan(failure: Failure, spec: Server) -> str:
    spec = as_written(with_settings(spec, failure.settings))
    release = failure.server.release
    spec = replace(
        spec,
        releases=[Release(release=release)] if release and spec.releases else [],
        env=shown(spec.env, spec.secrets),
        headers=shown(spec.headers, spec.secrets),
        checks=[],
    )
    whole, plain = (msgspec.to_builtins(one, enc_hook=_absolute) for one in (spec, Server()))
    server = {key: _given(value) for key, value in whole.items() if value != plain[key]}
    case = {"name": "reproduction", "recorded": LINES}
    document = {"servers": {"server": server}, "cases": [case], "checks": ["idle"]}
    text = redact(yaml.safe_dump(document, sort_keys=False, allow_unicode=True))
    return "# Values that may be secret are hidden: put yours back.\n" * (HIDDEN in text) + text


def _absolute(path: Path) -> str:
    return str(path.absolute())


def _given(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _given(item) for key, item in value.items() if item not in (None, [], {})}
    return [_given(item) for item in value] if isinstance(value, list) else value


def _script(failure: Failure, lines: list[str]) -> str:
    engine = engine_named(failure.server.engine)
    leaks = failure.fault.finding.code in _LEAKS
    gauges = [engine.counters["running"], *engine.kv_usage] if leaks else []
    text = Path(__file__).with_name(SCRIPT).read_text("utf-8")
    for name, values in (("GAUGES", gauges), ("LINES", lines)):
        rows = "".join(f"    {value!r},\n" for value in values)
        empty = f"{name}: list[str] = []"
        text = text.replace(empty, f"{empty[:-1]}\n{rows}]" if rows else empty, 1)
    return text


def _report(failure: Failure, spec: Server, seed: int) -> str:
    server, found, machine = failure.server, failure.fault.finding, this_machine()
    version = " ".join(filter(None, (server.engine, server.version or server.release)))
    packages = {name: server.dependencies.get(name) for name in ("torch", "transformers")}
    facts = {
        "Engine": escaped(version),
        "Packages": escaped(", ".join(f"{name} {v}" for name, v in packages.items() if v)),
        "Model": "the parrot, below" if model_of(spec).is_exact else escaped(server.model or ""),
        "Command": spec.command and code(spec.command),
        "Flags": server.args and code(shlex.join(server.args)),
        "Environment": server.env and code(" ".join(map("=".join, server.env.items()))),
        "Machine": spec.managed and escaped(f"{machine.cpu}, {machine.cores} cores"),
        "Accelerator": spec.managed and escaped(machine.accelerator or ""),
        "Found by": f"servegate {__version__} `explore`, seed {seed}, as {code(failure.code)}",
    }
    rows = [
        f"| {number} | {line.ask.at:g} s | `{line.request.path}` | "
        f"{', '.join(in_order(line.ask.features - {'late'})) or 'plain'} | "
        f"{'**wrong**' if place == failure.fault.victim else _outcome(failure, place)} |"
        for number, (place, line) in enumerate(_in_time(failure), start=1)
    ]
    evidence = {"expected": found.expected, "received": found.received}
    by_eye = found.check != CHECK or found.code in _OF_LOGPROBS
    blocks = [
        f"# {escaped(f'{version}: {found.message.splitlines()[0]}', 1000)}",
        f"{failure.shrunk}. {failure.rate}.",
        "\n".join(["| Request | Sent at | Path | Features | Reply |", "|---" * 5 + "|", *rows]),
        _fenced("\n".join(f"{name}: {text}" for name, text in evidence.items() if text)),
        "## Setup",
        "\n".join(f"- {name}: {fact}" for name, fact in facts.items() if fact),
        _PARROT if model_of(spec).is_exact else "",
        "## To reproduce",
        "Start the server so, and run the attached script, which needs only Python.",
        _BY_EYE * by_eye,
        _fenced(f"python3 {SCRIPT} http://127.0.0.1:8000{' -v' * by_eye}"),
        "## The end of the server's log" if found.log else "",
        _fenced("\n".join((found.log or "").splitlines()[-_LOG_LINES:])),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _outcome(failure: Failure, place: int) -> str:
    reply = failure.burst.replies[place]
    return "answered" if reply.ok else "hung up on" if reply.hung_up else "failed"


def _fenced(text: str) -> str:
    return "\n".join(fenced(text)) if text else ""

"""Reading a dead server's log: the root error, and whose fault it is."""

import re
import signal
from collections.abc import Sequence
from itertools import takewhile

from servegate._records.errors import RunnerError, ServerError
from servegate._system.machine import kernel_file
from servegate._system.processes.blame import (
    MEMORY,
    ONEDNN,
    USERS_OWN,
    Setup,
    machine_advice,
    rejected_flags,
)
from servegate._system.text import printable, shorten

_EXCEPTION = re.compile(
    r"(?:^|[\s\])|])((?:[A-Za-z_][\w.]{0,200})?(?:Error|Exception)(?:: .*|:?$))"
)
# An error whose reason is on the lines below, and what follows such a reason.
_HEADING = re.compile(r"(:|\d+ validation errors? for \S+)\s*$")
_AFTER_REASON = re.compile(r"For further information|Traceback|\b(INFO|WARNING)\b")
_SOURCE = re.compile(r"\b(raise|except|class|import) [\w.(, ]*$|\bWARN(ING)?\b")
# Exceptions that only pass on the news of another.
_WRAPPER = re.compile(
    r"EngineDeadError|EngineGenerateError|CancelledError|BrokenPipeError|^EOFError"
    r"|root cause|see (the )?(stack ?trace|logs?|above)|(initialization|process) failed"
    r"|died unexpectedly|^RuntimeError: (cancelled|Executor failed)",
    re.IGNORECASE,
)
# Lines that show the server at work, so that an earlier exception did not kill it.
_AT_WORK = re.compile(r'HTTP/1\.[01]" 4\d\d|\bINFO\b(?!.*(HTTP/1|[Ss]hut|[Aa]bort))')
_COMPLAINT = re.compile(
    r"\b(error|fatal|failed|panic(ked)?|abort(ed)?|illegal instruction|segmentation fault"
    r"|out of memory|already in use|what\(\))|GGML_ASSERT",
    re.IGNORECASE,
)
_ENGINE_DIED = "EngineCore encountered a fatal error"
_HANDLED = "During handling of the above exception"
# What code catches in order to try another way.
_LOOKUP = re.compile(r"(Import|ModuleNotFound|OS|FileNotFound|Key|Attribute)Error\b")
_CANNOT_LOAD = re.compile(r"(Import|ModuleNotFound|OS)Error\b|\b(load|librar)", re.IGNORECASE)
# How a worker's death by SIGILL shows: in Python's fault handler, or in vLLM's report of it.
_ILLEGAL_INSTRUCTION = re.compile(
    r"Fatal Python error: Illegal instruction.*|Worker proc .* \(exit code: -4\)"
    r"|Failed core proc\(s\): .*: -4\b.*"
)


def summary(lines: Sequence[str], setup: Setup = USERS_OWN) -> tuple[str, str, str | None]:
    """A log's root error, an excerpt around it, and advice if it is not the server's fault."""
    lines = [printable(line) for line in lines]
    root, advice = _diagnose(lines, setup)
    if root is None:
        return "", "", None
    excerpt = lines[max(root - 25, 0) : root + 6]
    if later := lines[root + 6 :]:
        excerpt += later if len(later) <= 9 else ["...", *later[-8:]]
    said = _exception(lines[root]) or lines[root].strip("\u2502 ")
    if _HEADING.search(said):
        said = " ".join([said, *_reason(lines[root + 1 : root + 4], lines[root].index(said))])
    return shorten(said, 400), "\n".join(excerpt), advice


def root_error(lines: Sequence[str]) -> str:
    """The exception or complaint that explains a death. A last line that is neither does not."""
    said = summary(lines)[0]
    return said if _exception(said) or _COMPLAINT.search(said) else ""


def _reason(below: Sequence[str], margin: int) -> list[str]:
    """The rest of an error of several lines. A logger may start each with `margin` characters."""
    tagged = below and below[0].startswith(("(", "["))
    rest = takewhile(lambda line: not _AFTER_REASON.search(line), below)
    return [line[margin if tagged else 0 :].partition(" [type=")[0].strip() for line in rest]


def _diagnose(lines: Sequence[str], setup: Setup) -> tuple[int | None, str | None]:
    """The line to quote, and advice if there is some."""
    for index, line in enumerate(lines):
        if _ILLEGAL_INSTRUCTION.search(line):
            return index, machine_advice("SIGILL")
    for index in _late(lines):
        if rejected_flags(lines[index]):
            return index, setup.flag_advice(lines[index])
    cascade = _final_cascade(lines)
    fatal = [index for index in cascade if not _was_handled(lines, index, cascade)]
    root = fatal[0] if fatal else _last_complaint(lines)
    if root is None:
        return None, None
    suspects = [root] + [
        index
        for index in range(root + 1, len(lines))
        if (index in fatal or index not in cascade)
        and (_exception(lines[index]) or _COMPLAINT.search(lines[index]))
    ]
    # `except OSError: raise ImportError(...)` passes a cause on; a fallback that crashes does not.
    if _CANNOT_LOAD.search(_exception(lines[root])):
        suspects += [index for index in reversed(cascade) if index not in fatal]
    for index in suspects:
        if advice := machine_advice(lines[index]) or setup.limit_advice(lines[index]):
            return index, advice
    # Some libraries put the explanation on the lines below the exception's name.
    return root, setup.package_advice(" ".join(lines[root : root + 2]))


def _final_cascade(lines: Sequence[str]) -> list[int]:
    """The last exceptions with no sign of work between them, less those that only pass news on."""
    raised = [(index, _exception(line)) for index, line in enumerate(lines)]
    causes = [index for index, said in raised if said and not _WRAPPER.search(said)]
    # What failed a request in vLLM's API server did not kill its engine, which is another process.
    died = next((index for index, line in enumerate(lines) if _ENGINE_DIED in line), 0)
    causes = [index for index in causes if index > died or "(APIServer " not in lines[index]]
    cascade = [causes.pop()] if causes else []
    while causes and not any(map(_AT_WORK.search, lines[causes[-1] : cascade[0]])):
        cascade.insert(0, causes.pop())
    return cascade


def _was_handled(lines: Sequence[str], index: int, cascade: list[int]) -> bool:
    """Whether this exception only sent the code another way, on which the next one was raised."""
    following = next((other for other in cascade if other > index), None)
    if following is None or not _LOOKUP.match(_exception(lines[index])):
        return False
    between = takewhile(lambda line: "Traceback" not in line, lines[index + 1 : following])
    return any(_HANDLED in line for line in between)


def _last_complaint(lines: Sequence[str]) -> int | None:
    late = _late(lines)
    complaints = [i for i in late if _COMPLAINT.search(lines[i]) and not _SOURCE.search(lines[i])]
    raised = [index for index, line in enumerate(lines) if _exception(line)]
    said = [index for index in late if lines[index].strip()]
    workers = [index for index, line in enumerate(lines) if "died unexpectedly (exit" in line]
    return next(iter(workers + complaints + raised + said[-1:]), None)


def _late(lines: Sequence[str]) -> range:
    return range(max(len(lines) - 20, 0), len(lines))


def explain(
    lines: Sequence[str], status: int | None, oom_kills_before: int | None, setup: Setup = USERS_OWN
) -> ServerError | RunnerError:
    """The error for a server that has ended. `status` is None if it has only said so."""
    root, excerpt, advice = summary(lines, setup)
    # Shells and container engines report a signal as 128 plus its number.
    number = -status if status and status < 0 else (status or 0) - 128
    name = next((known.name for known in signal.Signals if known == number), None)
    if status is None:
        what = "the server's engine died"
    elif status < 0:
        what = f"the server was killed by {name or f'signal {number}'} (exit status {status})"
    else:
        what = f"the server exited with status {status}" + (f" ({name})" if name else "")
    # The kernel may pick a worker, whose parent then exits with an ordinary status.
    killed = name == "SIGKILL" or any("died unexpectedly" in line for line in lines)
    if name == "SIGILL":
        advice = machine_advice(name)
    elif name == "SIGBUS" or any("Fatal Python error: Bus error" in line for line in lines):
        advice = setup.bus_error_advice() or advice
    elif killed and oom_kills() != oom_kills_before:
        advice = MEMORY
    message = f"{what}: {root}" if root else f"{what}, with nothing in its log"
    if advice:
        return RunnerError(f"{message.rstrip('.')}. {advice}", excerpt)
    return ServerError(message, excerpt)


def stall_warning(line: str) -> str | None:
    """The message for a warning after which a server may hang. Some recover from it."""
    if ONEDNN not in line or "raise " in line:
        return None
    said = shorten(line[line.index(ONEDNN) :])
    return f"the server stalled after logging: {said}. {machine_advice(ONEDNN)}"


def is_fatal(line: str) -> bool:
    """Whether a server that is still running says that it will never answer again."""
    return "EngineDeadError: " in line


def oom_kills() -> int | None:
    """How many processes the kernel has killed for memory. None where it does not say."""
    count = re.search(r"^oom_kill (\d+)", kernel_file("/proc/vmstat"), re.MULTILINE)
    return int(count[1]) if count else None


def _exception(line: str) -> str:
    match = _EXCEPTION.search(line)
    if not match or _SOURCE.search(line[: match.start(1)]) or line.endswith("Server Error"):
        return ""
    return match[1]

"""Errors that are not the server's fault, and what to do about each.

Some are the machine's, whoever set the server up. Others are servegate's only where it made the
choice itself: the same words under the user's own flags or build are the server's fault.
"""

import platform
import re
import shutil
import time
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from servegate._system.machine import cpu_model, glibc_version

MEMORY = "The machine ran out of memory. Use a larger one, a smaller model or `miniature: true`."
ONEDNN = "Failed to create oneDNN"
_SHARED_MEMORY = (
    "/dev/shm is too small. Enlarge it: `--shm-size` for a container, a volume in memory for a "
    "pod. A container that servegate starts has 4 GiB; start a larger one with `command`."
)
_ENOUGH_SHARED_MEMORY = 1 << 30
_HEARTBEAT_SECONDS = 10
_LIBRARY = (
    "This machine lacks the library {library}. Install the system package that has it, or run the "
    "engine from an image."
)


def _name(pattern: str) -> str:
    """The name of an error in its own case, and not as a part of a path or a model's name."""
    return rf"(?<![\w/-])(?-i:{pattern})(?![\w/-])"


# What an error says -> advice. The first that matches counts.
_MACHINE_FAULTS = {
    rf"Illegal instruction|{_name('SIGILL')}|{ONEDNN}": (
        "The engine's build does not suit this CPU ({cpu}). "
        "Use another machine, or for vLLM and SGLang a build without kernels (`--package`)."
    ),
    r"exec format error|cannot execute binary file|wrong ELF class|incompatible architecture"
    r"|Bad CPU type|no matching manifest for|no image found in .* for architecture": (
        "The program or image is built for another architecture than this machine's ({arch}). "
        "Name a build for it in `source`, or use another runner."
    ),
    r"version .(?P<version>(GLIBC|GLIBCXX|CXXABI)_[\d.]+). not found": (
        "This machine's C or C++ library is too old: the engine needs {version}, and the system "
        "has glibc {glibc}. Use a newer system, or run the engine from an image."
    ),
    r"(?P<library>[\w.+-]{1,200}): cannot open shared object file": _LIBRARY,
    r"(cannot load library|Error loading shared library|Library not loaded:) "
    r"'?(?P<library>[\w@/.+-]+)": _LIBRARY,
    r"\b(?P<library>[\w.+-]{1,200}) library not found": _LIBRARY,
    r"No working C\+\+ compiler|Failed to find C compiler": (
        "This machine lacks a compiler, which the engine needs. Install gcc and g++."
    ),
    r"(Insufficient|not enough|No) space.*(/dev/shm|/psm_|/torch_)|insufficient shared memory"
    r"|(/dev/shm|/psm_|</torch_|shared memory).*No space left": _SHARED_MEMORY,
    r"out of memory|can(not|'t) allocate memory|"
    + _name("OutOfMemory(Error)?|MemoryError|bad_alloc|OOMKilled")
    + r"|(Free|Available) memory on .* is less than": MEMORY,
    r"address already in use|port is already allocated|couldn't bind HTTP server|"
    + _name("EADDRINUSE"): (
        "A port is taken. Stop what holds it, or leave the choice of port to servegate."
    ),
    r"No space left on device|Disk quota exceeded": (
        "The disk is full. `servegate cache prune` frees what servegate keeps."
    ),
    r"GatedRepo|gated repo|(Repository|Revision|LocalEntry)NotFound|HfHubHTTPError"
    r"|OfflineModeIsEnabled|is not a local folder and is not a valid model identifier"
    r"|(\b(401|403|404|429|50\d)\b|connect|resolve).*huggingface\.co(?!/docs)"
    r"|huggingface\.co.*(\b(401|403|429)\b|Max retries)|failed to download model": (
        "The model hub refused or could not be reached. Check the model's name and revision, set "
        "HF_TOKEN for a gated model or a rate limit, and cache the hub folder in CI."
    ),
    r"^/bin/sh: .*(not found|No such file|Permission denied|can't cd)": "Check the command.",
    r"^(docker: |Error: )?(Error response from daemon|Cannot connect to (the Docker|Podman))": (
        "The container engine could not run the image."
    ),
}
# As argparse, click, llama.cpp and clap refuse a flag. A suggestion of another may follow.
_REJECTION = re.compile(
    r"(?:unrecognized arguments?|no such option|(?:invalid|unknown|unexpected) argument"
    r"|error: argument|invalid value for):? '?(-.*?)(?:\(Possible|Did you mean|: invalid|$)",
    re.IGNORECASE,
)
_MISSING_PACKAGE = re.compile(
    r"No module named '?(?P<module>[\w.]+)|[Pp]ackage [`']?(?P<package>[\w-]+)[`']? is required"
    r"|requires the (?P<library>[\w-]+) library but|ImportError.*pip install (?P<hint>\w[\w-]*)"
)


def machine_advice(line: str) -> str | None:
    """What to do, if this error is the machine's fault."""
    for pattern, advice in _MACHINE_FAULTS.items():
        # Engines warn of optional libraries, such as CUDA's, and go on without them.
        if advice is _LIBRARY and re.search(r"\bWARN(ING)?\b|Warning: ", line):
            continue
        if match := re.search(pattern, line, re.IGNORECASE):
            facts = {"cpu": cpu_model(), "arch": platform.machine(), "glibc": glibc_version()}
            return advice.format(**facts, **match.groupdict())
    return None


def rejected_flags(line: str) -> list[str]:
    """The flags that a program refuses in this line, if it is such a line."""
    match = _REJECTION.search(line)
    return re.findall(r"(?<![\w-])--?[a-zA-Z][\w-]*", match[1]) if match else []


class Setup(Struct, frozen=True, kw_only=True):
    """What servegate chose for a server, as against what the user did."""

    flags: frozenset[str] = frozenset()
    # What the engine says when a size that we chose does not fit -> advice.
    limits: Mapping[str, str] = {}
    # The engine's own module, if we chose every package around it.
    engine_module: str | None = None
    # The user's arguments and environment, which may ask for a package by name.
    user_settings: str = ""
    in_container: bool = False
    # A file that the stand-ins for the engine's kernels touch while they work.
    heartbeat: Path | None = None

    def slowness_advice(self) -> str | None:
        """For a server that was late. One that computes nothing is stuck by its own fault."""
        if self.heartbeat and time.time() - self.heartbeat.stat().st_mtime < _HEARTBEAT_SECONDS:
            return (
                "The server was still computing, on stand-ins that are far slower than its "
                "kernels. Raise --timeout or --start-timeout, or serve a smaller model."
            )
        return None

    def flag_advice(self, line: str) -> str | None:
        rejected = rejected_flags(line)
        if not rejected or not self.flags.issuperset(rejected):
            return None
        return (
            f"servegate passes {', '.join(rejected)}, which this release does not take. Use "
            "another release, or start it your own way with `command`."
        )

    def limit_advice(self, line: str) -> str | None:
        return next((self.limits[said] for said in self.limits if re.search(said, line)), None)

    def package_advice(self, text: str) -> str | None:
        match = _MISSING_PACKAGE.search(text)
        if not match or not self.engine_module:
            return None
        missing = match[match.lastgroup or 0]
        name = missing.partition(".")[0]
        if name == self.engine_module:
            # Python leaves out the quotes, or says more, only about the module after `-m`.
            if "module specification" not in text and "'" in match[0]:
                return None
            return (
                f"servegate starts the engine through {missing}, which this release lacks. Use "
                "another release, or start it your own way with `command`."
            )
        if re.search(rf"\b{re.escape(name)}\b", self.user_settings):
            return None
        if self.in_container:
            return (
                f"The engine's image lacks {name}. Name an image that has it in `source`, or "
                "use a model that does not need it."
            )
        return f"The environment that servegate made lacks {name}. Add it to `source.packages`."

    def bus_error_advice(self) -> str | None:
        """SIGBUS is how a write to a full /dev/shm ends, and also how some bugs do."""
        shared = Path("/dev/shm")
        tight = shared.is_dir() and shutil.disk_usage(shared).free < _ENOUGH_SHARED_MEMORY
        return _SHARED_MEMORY if tight or self.in_container else None


# For a server of which servegate chose nothing.
USERS_OWN = Setup()

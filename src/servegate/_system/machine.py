"""What this machine has."""

import contextlib
import math
import os
import platform
from functools import cache
from pathlib import Path

from servegate._records.run import Machine
from servegate._system.commands import ask


@cache
def this_machine() -> Machine:
    gpus = (ask("nvidia-smi", "--query-gpu=name", "--format=csv,noheader") or "").splitlines()
    return Machine(cpu_model(), usable_cores(), f"{len(gpus)} x {gpus[0]}" if gpus else None)


@cache
def cpu_model() -> str:
    name = _cpuinfo("model name") or ask("sysctl", "-n", "machdep.cpu.brand_string")
    # Linux on ARM gives no name, only the numbers of the maker and the design.
    parts = (platform.machine(), _cpuinfo("CPU implementer"), _cpuinfo("CPU part"))
    return name or " ".join(filter(None, parts))


def cpu_features() -> frozenset[str]:
    """The instruction sets, as Linux names them. Empty where that is unknown."""
    return frozenset((_cpuinfo("flags") or _cpuinfo("Features")).split())


def glibc_version() -> str | None:
    """None on a system with another C library, such as musl."""
    name, version = platform.libc_ver()
    return version if name == "glibc" else None


def usable_cores() -> int:
    """The cores that this process may use, which a container's quota can make fewer."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    with contextlib.suppress(ValueError):
        quota, period = map(int, kernel_file("/sys/fs/cgroup/cpu.max").split())
        return min(cores, math.ceil(quota / period))
    return cores


def available_gib() -> float:
    """The memory that new processes can have, within a container's limit."""
    import psutil

    available = psutil.virtual_memory().available
    limit = kernel_file("/sys/fs/cgroup/memory.max").strip()
    return min(available, int(limit) if limit.isdecimal() else available) / 2**30


def kernel_file(path: str) -> str:
    """The text of a file in /proc or /sys. Empty where there is none."""
    try:
        return Path(path).read_text(errors="replace")
    except OSError:
        return ""


def _cpuinfo(key: str) -> str:
    fields = (line.partition(":") for line in kernel_file("/proc/cpuinfo").splitlines())
    return next((value.strip() for name, _, value in fields if name.strip() == key), "")


def lacking_features(x86_features: tuple[str, ...]) -> list[str]:
    """Those that this machine is known to lack."""
    has = cpu_features() if platform.machine() == "x86_64" else None
    return [feature for feature in x86_features if feature not in has] if has else []

"""servegate beside four other load generators and a receive-only floor, against a paced mock.

Linux only. The client is pinned to one core, and the mock and this script to another.
Everything stays on loopback. Each client runs as a whole command, with one worker.
CPU time and memory are those of its process tree. The peers run once, from environments under
~/.cache/servegate-peers; servegate and the floor give the median of three runs. The figures:

    tokens   64 streams of 128 tokens, 2 ms apart: CPU time beyond that of 4 requests, per token
    ttft     256 streams, 100 ms to the first token: how far the reported p99 is from the mock's own
    start    4 requests of 128 tokens: time and peak resident memory
    image    one fresh 1920x1080 image a request: CPU time beyond that of 4 requests, per image
    scale    64 streams of 8 unpaced tokens: time and memory
    streams  5,000 streams that last 7.5 s: the most that were open, and failures
"""

import argparse
import contextlib
import ctypes
import http.client
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass, replace
from pathlib import Path

import psutil
from clients import CLIENTS, HERE, PEERS, Load, Setting
from uv import find_uv_bin

FIGURES = ("tokens", "ttft", "start", "image", "scale", "streams", "help")
TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
FOUR = Load(streams=4, requests=4, tokens=128, gap=0.002)
_LIMIT_S = 300
_QUIET = {"DO_NOT_TRACK": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_OFFLINE": "1"}
_QUIET |= {"VLLM_NO_USAGE_STATS": "1", "GUIDELLM__MAX_WORKER_PROCESSES": "1"}
_PR_SET_CHILD_SUBREAPER = 36


class Failed(Exception):
    pass


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    mib: float
    seen: dict | None = None
    ttft_p99: float | None = None


def spend(command, folder, core, *, memory=False):
    """Run a command on one core. CPU time and memory are those of its whole process tree."""
    env = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"} | _QUIET
    peak, ended = [0], threading.Event()

    def guard():
        while not ended.wait(0.1) and time.monotonic() - began < _LIMIT_S:
            with contextlib.suppress(psutil.Error):
                if memory:
                    tree = [root := psutil.Process(child.pid), *root.children(recursive=True)]
                    peak.append(sum(each.memory_info().rss for each in tree))
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)

    with (folder / "output.log").open("w+") as log:
        began = time.monotonic()
        child = subprocess.Popen(
            ["taskset", "-c", str(core), *map(str, command)],
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        guardian = threading.Thread(target=guard)
        guardian.start()
        try:
            _, child.returncode, usage = os.wait4(child.pid, 0)
            wall = time.monotonic() - began
        finally:
            ended.set()
            guardian.join()
        usages = [usage]
        # Processes that the client left behind are our children now, and their time counts.
        with contextlib.suppress(ChildProcessError):
            while True:
                usages.append(os.wait4(-child.pid, 0)[2])
        if child.returncode:
            log.seek(0)
            raise Failed(log.read()[-2000:])
    cpu = sum(each.ru_utime + each.ru_stime for each in usages)
    return Cost(wall, cpu, max(*peak, usage.ru_maxrss * 1024) / 2**20)


def extra_cpu(cost, base):
    if cost.cpu <= base.cpu:
        raise Failed("the load is too small to show beside the noise of starting")
    return cost.cpu - base.cpu


class Bench:
    def __init__(self, args, port, core):
        self.args, self.port, self.core = args, port, core
        self.pythons = {"vllm": args.vllm_python}
        self.fours = {}

    def ask_mock(self, path, document=None):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as mock:
            mock.request("POST", path, json.dumps(document))
            return json.load(mock.getresponse())

    def install(self, key):
        """Into an environment of its own. One run then writes its bytecode, outside any timing."""
        if not CLIENTS[key].requirements:
            return
        env = self.args.envs / CLIENTS[key].name.replace(" ", "-")
        self.pythons[key] = python = env / "bin" / "python"
        if not (env / "ready").exists():
            uv = [find_uv_bin(), "-q"]
            venv = ["venv", "--allow-existing", "--python", self.args.peer_python, env]
            subprocess.run(uv + venv, check=True)
            install = ["pip", "install", "--python", python, *CLIENTS[key].requirements]
            subprocess.run(uv + install, check=True)
            self.run(key, replace(FOUR, image="jpeg"))
            (env / "ready").touch()

    def run(self, key, load, *, memory=False):
        client = CLIENTS[key]
        self.ask_mock("/pace", {"ttft": load.ttft, "gap": load.gap, "tokens": load.tokens})
        with tempfile.TemporaryDirectory() as name:
            folder, python = Path(name), self.pythons.get(key, Path(sys.executable))
            setting = Setting(python, self.port, self.args.tokenizer, folder)
            cost = spend(client.command(setting, load), folder, self.core, memory=memory)
            seen = self.ask_mock("/record")
            if seen["completed"] < load.requests:
                raise Failed(f"the mock completed {seen['completed']} of {load.requests} requests")
            cost = replace(cost, seen=seen, ttft_p99=client.ttft_p99 and client.ttft_p99(folder))
        print(f"{client.name}: {load}: {cost.wall:.2f} s, CPU {cost.cpu:.2f} s", file=sys.stderr)
        return cost

    def sized(self, load):
        requests = max(load.streams, 8, int(load.requests * self.args.scale))
        return replace(load, requests=requests)

    def repeats(self, key):
        return range(1 if key in PEERS else self.args.repeats)

    def four(self, key):
        if key not in self.fours:
            costs = [self.run(key, FOUR, memory=True) for _ in self.repeats(key)]
            self.fours[key] = sorted(costs, key=lambda cost: cost.wall)[len(costs) // 2]
        return self.fours[key]

    def tokens(self, key):
        load = self.sized(Load(64, 1280 if key in PEERS else 2560, tokens=128, gap=0.002))
        base = self.four(key)

        def once():
            cost = self.run(key, load)
            requests = cost.seen["completed"] - base.seen["completed"]
            return extra_cpu(cost, base) / (requests * load.tokens) * 1e6

        return {"tokens": statistics.median(once() for _ in self.repeats(key))}

    def ttft(self, key):
        load = self.sized(Load(streams=256, requests=1024, tokens=64, ttft=0.1, gap=0.02))

        def once():
            cost = self.run(key, load)
            truth = statistics.quantiles(cost.seen["ttfts"], n=100, method="inclusive")[98]
            return abs(cost.ttft_p99 - truth)

        return {"ttft": statistics.median(once() for _ in self.repeats(key))}

    def start(self, key):
        return {"wall": self.four(key).wall, "mib": self.four(key).mib}

    def image(self, key):
        def per_image(kind):
            few = Load(streams=4, requests=4, tokens=2, image=kind)
            many = self.sized(replace(few, requests=200 if key in PEERS else 1000))
            base, cost = self.run(key, few), self.run(key, many)
            fresh = cost.seen["images"] - base.seen["images"]
            if fresh < 1:
                raise Failed("it sent the same images again")
            return extra_cpu(cost, base) / fresh * 1000

        if key in PEERS:
            return {"image": per_image("default")}
        return {"image": per_image("png"), "jpeg": per_image("jpeg")}

    def scale(self):
        loads = [self.sized(Load(64, count, tokens=8)) for count in (10_000, 100_000)]
        small, large = (self.run("servegate", load, memory=True) for load in loads)
        ratio = large.wall / small.wall
        return (
            f"{loads[1].requests:,} requests, against {loads[0].requests:,}",
            "time linear, under 300 MiB",
            f"{large.wall:.1f} s and {large.mib:.0f} MiB, against {small.wall:.1f} s and "
            f"{small.mib:.0f} MiB",
            ratio <= 11 and large.mib < 300,
        )

    def streams(self):
        # servegate exits 0 only if every one of them succeeded.
        cost = self.run("servegate", Load(5000, 5000, tokens=10, ttft=3, gap=0.5), memory=True)
        measured = f"{cost.seen['peak']:,} open at once, none failed, {cost.mib:.0f} MiB"
        return "5,000 open streams", "none lost", measured, cost.seen["peak"] == 5000

    def help(self):
        def median_ms(*command):
            with tempfile.TemporaryDirectory() as name:
                walls = [spend(command, Path(name), self.core).wall for _ in range(11)]
            return statistics.median(walls) * 1000

        ours = median_ms(Path(sys.executable).with_name("servegate"), "--help")
        click = median_ms(sys.executable, "-c", "import click")
        measured = f"{ours:.0f} ms, and `import click` takes {click:.0f} ms"
        return "`servegate --help`", "3 x `import click` + 50 ms", measured, ours <= 3 * click + 50


def targets(results):
    """A row for each target that what was measured can judge."""
    ours = results.get("servegate", {})
    for figure, title, rivals, factor, wording in (
        ("tokens", "CPU per token", ["floor"], 1.5, "1.5 x the floor"),
        ("tokens", "CPU per token", PEERS, 1 / 3, "1/3 of the best peer's"),
        ("ttft", "TTFT p99 error", PEERS, 0.1, "1/10 of the best peer's"),
        ("wall", "Time for 4 requests", PEERS, 0.2, "1/5 of the best peer's"),
        ("image", "CPU per PNG", PEERS, 0.2, "1/5 of the best peer's"),
        ("jpeg", "CPU per JPEG", PEERS, 0.2, "1/5 of the best peer's"),
    ):
        theirs = "image" if figure == "jpeg" else figure
        known = [results[key][theirs] for key in rivals if theirs in results.get(key, {})]
        if figure in ours and known:
            ratio = ours[figure] / min(known)
            yield title, wording, f"{ratio:.2f} x", ratio <= factor
    if "mib" in ours:
        yield "Memory for 4 requests", "under 100 MiB", f"{ours['mib']:.0f} MiB", ours["mib"] < 100


def show(results, rows):
    columns = {"tokens": "CPU µs per token", "ttft": "TTFT p99 error, ms", "wall": "4 requests, s"}
    columns |= {"mib": "4 requests, MiB", "image": "CPU ms per fresh 1080p image"}
    print(f"| Client | {' | '.join(columns.values())} |\n|---|{'---:|' * len(columns)}")
    for key, found in results.items():
        cells = [f"{found[c]:,.{int(c != 'mib')}f}" if c in found else "" for c in columns]
        cells[-1] += f" (PNG), {found['jpeg']:.1f} (JPEG)" if "jpeg" in found else ""
        print(f"| {CLIENTS[key].name} | {' | '.join(cells)} |")
    print("\n| Figure | Target | servegate | Met |\n|---|---|---|---|")
    for *cells, met in [*targets(results), *rows]:
        print(f"| {' | '.join(cells)} | {'yes' if met else 'no'} |")


def arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", nargs="+", choices=CLIENTS, default=list(CLIENTS))
    parser.add_argument("--figures", nargs="+", choices=FIGURES, default=FIGURES)
    parser.add_argument("--vllm-python", type=Path, help="an interpreter that has vLLM")
    parser.add_argument("--peer-python", default="3.12", help="for the other peers' environments")
    parser.add_argument("--envs", type=Path, default=Path.home() / ".cache" / "servegate-peers")
    parser.add_argument("--tokenizer", default=TOKENIZER, help="a model on the hub, for the peers")
    parser.add_argument("--repeats", type=int, default=3, help="of servegate and the floor")
    parser.add_argument("--scale", type=float, default=1.0, help="shrinks the counts, for a trial")
    args = parser.parse_args()
    if "vllm" in args.clients and not args.vllm_python:
        parser.error("give --vllm-python, or leave vllm out of --clients")
    if len(os.sched_getaffinity(0)) < 2:
        parser.error("this needs two cores")
    if set(args.clients) & set(PEERS):
        from huggingface_hub import snapshot_download

        # The peers run offline, from the cache.
        snapshot_download(args.tokenizer, allow_patterns=["tok*.json", "config.json"])
    return args


def main():
    args = arguments()
    ours, core = sorted(os.sched_getaffinity(0))[:2]
    os.sched_setaffinity(0, {ours})
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    results, rows, failures = {key: {} for key in args.clients}, [], []

    @contextlib.contextmanager
    def attempt(what):
        try:
            yield
        except Failed as error:
            failures.append(what)
            print(f"{what} failed: {error}", file=sys.stderr)

    server = [sys.executable, HERE / "paced_server.py"]
    with subprocess.Popen(server, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as mock:
        bench = Bench(args, int(mock.stdout.readline()), core)
        for key in args.clients:
            with attempt(f"installing {key}"):
                bench.install(key)
            for figure in FIGURES[:1] if key == "floor" else FIGURES[:4]:
                if figure in args.figures:
                    with attempt(f"{key}: {figure}"):
                        results[key] |= getattr(bench, figure)(key)
        for figure in FIGURES[4:]:
            if figure in args.figures and "servegate" in args.clients:
                with attempt(figure):
                    rows.append(getattr(bench, figure)())
    show(results, rows)
    sys.exit(f"not measured: {', '.join(failures)}" if failures else 0)


if __name__ == "__main__":
    main()

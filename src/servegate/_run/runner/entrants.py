"""Running one side of a diff: a whole run of its own, on a server that may outlive it."""

import contextlib
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from servegate._compare.regressions import started
from servegate._records.events import Note
from servegate._records.finding import Scope, Verdict
from servegate._records.run import Run, ServerResult
from servegate._run.resolve.checkout import SharedCodeError
from servegate._run.resolve.contest import Entrant
from servegate._run.resolve.matrix import Slot
from servegate._run.resolve.options import Options
from servegate._run.resolve.plans import Resolved
from servegate._run.runner.copies import start_in
from servegate._run.runner.hold import hold
from servegate._run.runner.lifecycle import OpenRun, conduct
from servegate._run.runner.run import load_suites
from servegate._run.runner.slot import run_slot
from servegate._servers.live import LiveServer
from servegate._servers.precedent import NONE, Precedent
from servegate._system.secrets import shown


@dataclass
class _Held:
    live: LiveServer
    stack: contextlib.ExitStack


class Runner:
    """Starts an entrant's servers. With `keep`, the first one stays up until the block ends."""

    def __init__(self, whole: OpenRun, entrant: Entrant, *, keep: bool) -> None:
        self.entrant, self._whole, self._keep = entrant, whole, keep
        self._held: _Held | None = None
        self._precedent = NONE
        self._logs: dict[Scope, list[Path]] = {slot.scope: [] for slot in entrant.slots}
        self._env: dict[Scope, dict[str, str]] = {}
        self._refusal: SharedCodeError | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop()

    @contextlib.contextmanager
    def provide(self, asked: Slot) -> Iterator[LiveServer]:
        """The live server of the entrant's slot that has this scope."""
        slot = next(slot for slot in self.entrant.slots if slot.scope == asked.scope)
        if not (self._keep and slot is self.entrant.slot):
            with contextlib.ExitStack() as stack:
                yield self._start(slot, stack)
            return
        if self._held is None:
            with contextlib.ExitStack() as stack:
                self._held = _Held(self._start(slot, stack), stack.pop_all())
        yield self._held.live

    def run(self, resolved: Resolved, options: Options, base: Run | None = None) -> Run:
        """Every case and check, written to `options.out`. `base` is what a head is judged by."""
        earlier = {case.name: case.replies for case in base.cases if case.replies} if base else {}
        if base and started(base.findings):
            self._precedent = Precedent(served={(base.servers[0].model, base.servers[0].revision)})
        slots = self.entrant.slots

        def work(run: OpenRun) -> None:
            run.earlier, run.keeps_replies = earlier, True
            try:
                load_suites(run, slots)
                for slot in slots:
                    run_slot(run, slot, self.provide)
            finally:
                for slot in slots:
                    run.servers[slot.scope] = self._described(slot, run.servers[slot.scope])
                    for log in self._logs[slot.scope]:
                        shutil.copy(log, run.results.logs)

        run = conduct("diff", Resolved(resolved.plan), options, slots, work, self._whole.emit)
        if self._refusal:
            # To the run it was a start that failed, but it is no verdict on either side.
            raise self._refusal
        passed = {(f.scope, f.check) for f in run.findings if f.verdict is Verdict.PASS}
        if (self.entrant.slot.scope, "start") not in passed:
            for hint in self.entrant.hints:
                self._whole.emit(Note(hint))
        if (self.entrant.slot.scope, "alive") not in passed:
            # Timing gets a new one.
            self._stop()
        return run

    def log_names(self, scope: Scope) -> list[str]:
        return [f"logs/{log.name}" for log in self._logs[scope]]

    def _start(self, slot: Slot, stack: contextlib.ExitStack) -> LiveServer:
        whole, tree = self._whole, self.entrant.tree
        folder = whole.results.logs
        before = set(folder.iterdir())

        def start(slot: Slot) -> LiveServer:
            self._env[slot.scope] = slot.spec.env
            held = hold(
                slot,
                folder,
                whole.timeout,
                whole.emit,
                allow_unready=True,
                precedent=self._precedent,
            )
            return stack.enter_context(held)

        try:
            if tree is None or not slot.spec.managed:
                return start(slot)
            return start_in(tree, slot, start, folder, whole.emit)
        except SharedCodeError as error:
            self._refusal = error
            raise
        finally:
            self._logs[slot.scope] += sorted(set(folder.iterdir()) - before)

    def _described(self, slot: Slot, server: ServerResult) -> ServerResult:
        """The server with its logs, and without the name of its copy, in which the sides differ."""
        server = replace(server, logs=self.log_names(slot.scope))
        if self.entrant.tree is None:
            return server
        root = str(self.entrant.tree.root)
        given = self._env.get(slot.scope, {})
        env = {k: v.replace(root, ".") for k, v in given.items() if root in v}
        return replace(
            server,
            model=server.model and server.model.replace(root, "."),
            args=[word.replace(root, ".") for word in server.args],
            env=server.env | shown(env, slot.spec.secrets),
        )

    def _stop(self) -> None:
        held, self._held = self._held, None
        if held:
            held.stack.close()

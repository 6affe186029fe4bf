"""Running one side of a diff, as a part of its run, on a server that may outlive that part."""

import contextlib
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

from msgspec.structs import replace

from servegate._compare.regressions import has_started
from servegate._plan.plan import Plan
from servegate._records.errors import RunnerError, ServerError
from servegate._records.events import Note
from servegate._records.exchange import Exchange
from servegate._records.finding import Scope, Verdict
from servegate._records.generated import Generated
from servegate._records.run import CaseResult, Run, ServerResult
from servegate._run.resolve.checkout import SharedCodeError
from servegate._run.resolve.matrix import Slot
from servegate._run.resolve.sides import Role, Side
from servegate._run.results.folder import Results
from servegate._run.results.merge import prefixed
from servegate._run.runner import bases
from servegate._run.runner.confirm import as_failures
from servegate._run.runner.copies import start_in
from servegate._run.runner.hold import hold
from servegate._run.runner.jobs import Job
from servegate._run.runner.lifecycle import OpenRun, raise_if_interrupted, run_part
from servegate._run.runner.run import load_suites
from servegate._run.runner.slot import run_slot
from servegate._servers.earlier import EarlierStarts
from servegate._servers.live import LiveServer
from servegate._servers.workspace import Workspace
from servegate._system.secrets import shown


@dataclass
class _Held:
    live: LiveServer
    stack: contextlib.ExitStack


class SideRun:
    """Runs a side's slots. With `keep`, its own server stays up until the block ends.

    `prefix` goes before its request ids. A head is given its `base`.
    """

    def __init__(
        self,
        whole: OpenRun,
        plan: Plan,
        side: Side,
        prefix: str,
        *,
        keep: bool,
        base: "SideRun | None" = None,
    ) -> None:
        self.side, self._plan, self._prefix, self._keep, self._base = side, plan, prefix, keep, base
        # None until it has been judged.
        self.result: Run | None = None
        self.cached = False
        self._results = whole.results.part(prefix)
        self._later = whole.results.part(f"{prefix}later-")
        # Its cases so far, which a head may need before this side has ended.
        self._cases: dict[Scope, CaseResult] = {}
        self._held: _Held | None = None
        self._logs: dict[Scope, list[Path]] = {slot.scope: [] for slot in side.slots}
        self._env: dict[Scope, dict[str, str]] = {}
        self._refusal: SharedCodeError | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop()

    def judge(self, job: Job, *, fresh: bool = False) -> None:
        """Set `result`. Unless `fresh`, a base that is a commit may come from the cache."""
        if self.side.role is Role.BASE and self.side.tree:
            self.result = self._through_cache(job, fresh)
        else:
            self.result = self._run(job, self._results)
        self._cases = {case.scope: case for case in self.result.cases}
        job.run.old_failures += as_failures(self.result.findings)
        raise_if_interrupted(self.result)

    def is_cached(self, run: OpenRun) -> bool:
        return bool(self.side.tree) and bases.is_whole(self._folder(run))

    def start_early(self, job: Job) -> None:
        """Have the server up for later questions. If it does not start, those will say so."""
        with contextlib.suppress(ServerError, RunnerError), self.provide(job, self.side.slot):
            pass

    @contextlib.contextmanager
    def provide(self, job: Job, asked: Slot) -> Iterator[LiveServer]:
        """The live server of the side's slot that has this scope."""
        slot = next(slot for slot in self.side.slots if slot.scope == asked.scope)
        if not (self._keep and slot is self.side.slot):
            with contextlib.ExitStack() as stack:
                yield self._start(job, slot, stack)
            return
        if self._held is None:
            with contextlib.ExitStack() as stack:
                self._held = _Held(self._start(job, slot, stack), stack.pop_all())
        yield self._held.live

    def log_names(self, scope: Scope) -> list[str]:
        return [f"logs/{log.name}" for log in self._logs[scope]]

    def record(self, exchange: Exchange, body: bytes) -> None:
        """Save a request that was sent after the side had been judged."""
        self._later.recorder(self.side.slot.scope)(exchange, body)

    def update(self, **changes: Any) -> None:
        """Change what `result` says of the side's own server."""
        assert self.result
        own, *references = self.result.servers
        self.result = replace(self.result, servers=[replace(own, **changes), *references])

    def _generated_on_base(self) -> Generated | None:
        result = self._base and self._base.result
        return result.servers[0].generated if result else None

    def _folder(self, run: OpenRun) -> Path:
        options = run.options
        return bases.folder_for(self.side, self._plan, run.salt, options.seconds, options.coverage)

    def _through_cache(self, job: Job, fresh: bool) -> Run:
        def make(folder: Path) -> Run:
            with Results(folder, self._results.interrupted) as results:
                part = self._run(job, results)
                for log in self._results.logs.iterdir():
                    shutil.copy(log, results.logs)
                return results.finish(part, reports=False)

        run = job.run
        folder = self._folder(run)
        with bases.kept(folder, make, run.emit, fresh=fresh) as (part, self.cached):
            if self.cached:
                run.emit(Note(f"the results of {self.side.slot.scope.label} come from the cache"))
            # A server that has just run has its logs here already.
            self._results.adopt(folder, self._prefix, None if self.cached else lambda _: True)
        return prefixed(part, self._prefix)

    def _run(self, job: Job, results: Results) -> Run:
        """Every case and check."""
        own, *references = slots = self.side.slots
        provide = partial(self.provide, job)

        def work(run: OpenRun) -> None:
            @contextlib.contextmanager
            def sending() -> Iterator[None]:
                with job.turn():
                    earlier = self._base._cases.values() if self._base else ()
                    run.earlier = {case.name: case.replies for case in earlier if case.replies}
                    yield

            self._cases, run.keeps_replies = run.cases, True
            run.side = "base" if self.side.role is Role.BASE else "head"
            run.generated_on_base = self._generated_on_base
            if self.side.role is Role.BASE:
                # No failure of a base is reported.
                run.confirms = False
            try:
                load_suites(run, slots)
                run_slot(run, own, provide, sending)
                for slot in references:
                    run_slot(run, slot, provide)
            finally:
                for slot in slots:
                    run.servers[slot.scope] = self._described(slot, run.servers[slot.scope])

        part = run_part(job.run, results, self._plan, slots, work)
        if self._refusal:
            # To the part it was a start that failed, but it is no verdict on either side.
            raise self._refusal
        passed = {(f.scope, f.check) for f in part.findings if f.verdict is Verdict.PASS}
        if (own.scope, "start") not in passed:
            for hint in self.side.hints:
                job.run.emit(Note(hint))
        if (own.scope, "alive") not in passed:
            # Timing gets a new one.
            self._stop()
        return part

    def _start(self, job: Job, slot: Slot, stack: contextlib.ExitStack) -> LiveServer:
        run, tree, folder = job.run, self.side.tree, self._results.logs
        before, role = set(folder.iterdir()), self.side.role
        earlier = EarlierStarts(
            templates=run.templates,
            side=role,
            may_fork=not slot.work,
            forks_first=bool(run.focus and run.focus.is_local and "import" not in run.focus.words),
            records_lines=run.options.coverage,
            changed_lines=run.changed_lines if role is Role.HEAD else None,
        )
        if (base := self._base and self._base.result) and has_started(base):
            earlier = replace(earlier, served={(base.servers[0].model, base.servers[0].revision)})

        def start(slot: Slot, workspace: Workspace | None = None) -> LiveServer:
            self._env[slot.scope] = slot.spec.env
            held = hold(
                slot,
                folder,
                run.timeout,
                run.emit,
                allow_unready=True,
                earlier=earlier,
                workspace=workspace,
                admit=partial(job.admit, slot.spec),
            )
            return stack.enter_context(held)

        try:
            if tree is None or not slot.spec.managed:
                return start(slot)
            return start_in(tree, slot, start, folder, run.emit)
        except SharedCodeError as error:
            self._refusal = error
            raise
        finally:
            self._logs[slot.scope] += sorted(set(folder.iterdir()) - before)

    def _described(self, slot: Slot, server: ServerResult) -> ServerResult:
        """The server with its logs, and without the name of its copy, in which the sides differ."""
        server = replace(server, logs=self.log_names(slot.scope))
        if self.side.tree is None:
            return server
        root = str(self.side.tree.root)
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

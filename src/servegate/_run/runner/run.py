"""The main job: every slot of the matrix, in turn or as jobs."""

from contextlib import nullcontext
from functools import partial

from msgspec.structs import replace

from servegate._records.events import Emit, silent
from servegate._records.run import Run
from servegate._run.resolve.matrix import Slot, matrix
from servegate._run.resolve.options import Options
from servegate._run.resolve.plans import Resolved
from servegate._run.runner.countdown import Countdown
from servegate._run.runner.earlier import earlier_starts
from servegate._run.runner.head_start import started_together, waves
from servegate._run.runner.hold import hold
from servegate._run.runner.jobs import Job, can_overlap, can_stand_by, run_jobs, servers_at_once
from servegate._run.runner.lifecycle import OpenRun, run_and_record
from servegate._run.runner.slot import Provide, run_slot
from servegate._system.machine import usable_cores

_FEW = 4


def execute(
    resolved: Resolved, options: Options, emit: Emit = silent, *, provide: Provide | None = None
) -> Run:
    """Run the plan and write `options.out`. An interruption is recorded in the run, not raised."""
    slots = matrix(resolved.plan, options)

    def work(run: OpenRun) -> None:
        try:
            load_suites(run, slots)
            jobs = servers_at_once(options, slots)
            countdown = Countdown(len(slots))
            together = [] if provide else _as_jobs(slots, jobs)
            if not provide and _are_few_parrots(slots, options):
                together, jobs = sorted(slots, key=lambda slot: not slot.work), len(slots)
            if together:
                works = [partial(_run_job, slot, countdown) for slot in together]
                run_jobs(run, works, jobs, senders=sum(bool(slot.work) for slot in together))
            rest = [slot for slot in slots if slot not in together]
            for wave in [[slot] for slot in rest] if provide else waves(rest):
                if not run.results.trouble:
                    _run_wave(run, wave, provide)
                    for _ in wave:
                        countdown.one_done(run.emit)
        finally:
            if options.resume:
                from servegate._run.results.resume import keep_unrenewed

                run.cases |= keep_unrenewed(run.results, run.cases, run.emit)

    command = resolved.argv[1] if resolved.argv[1:] else "run"
    return run_and_record(command, resolved, options, slots, work, emit)


def _as_jobs(slots: list[Slot], jobs: int) -> list[Slot]:
    """The slots that are judged at once. Cases and suites are timed, so theirs never are."""
    chosen = [slot for slot in slots if jobs > 1 and not slot.work and can_overlap(slot.spec)]
    return chosen if len(chosen) > 1 else []


def _are_few_parrots(slots: list[Slot], options: Options) -> bool:
    """Parrots for media mostly wait for their start, so a few go together unless `--jobs` says."""
    models = [slot.subject.model for slot in slots]
    are_parrots = all(one.is_exact for one in models) and any(one.sense for one in models)
    has_room = (options.jobs or usable_cores()) > 1 and 1 < len(slots) <= _FEW
    return are_parrots and has_room and all(map(can_stand_by, slots))


def _run_job(slot: Slot, countdown: Countdown, job: Job) -> None:
    run = job.run
    if not run.results.trouble:
        held = hold(
            slot,
            run.results.logs,
            run.timeout,
            run.emit,
            allow_unready=True,
            earlier=earlier_starts(run, slot),
            admit=partial(job.admit, slot.spec),
        )
        run_slot(run, slot, lambda _: held, job.turn if slot.work else nullcontext)
        countdown.one_done(run.emit)


def _run_wave(run: OpenRun, slots: list[Slot], provide: Provide | None) -> None:
    if len(slots) == 1:
        run_slot(run, slots[0], provide)
        return
    with started_together(run, slots) as wave:
        for slot in slots:
            if not run.results.trouble:
                run_slot(run, slot, wave.provide)


def load_suites(run: OpenRun, slots: list[Slot]) -> None:
    """Before any server starts, so that a bad file or a failed download costs no start."""
    for suite in {suite.title: suite for slot in slots for suite in slot.suites}.values():
        from servegate._traffic.workloads.suites.load import load_suite

        if run.baseline and suite.revision is None:
            suite = replace(suite, revision=run.baseline.dataset_revision(suite.title))
        run.suites[suite.title] = loaded = load_suite(suite, emit=run.emit)
        for scope, case in run.cases.items():
            if case.name == suite.title:
                count = len(loaded.questions)
                run.cases[scope] = replace(case, planned=count, unsent=count)

"""Confirms, on each side of a diff, the differences in their replies to generated requests."""

from collections.abc import Callable

from msgspec.structs import replace

from servegate._checks.generating.care import known_killers, may_hurt, sender_for
from servegate._checks.generating.confirm import catch_up, confirm_on_head, unconfirmed_on_base
from servegate._checks.outcomes import Outcome
from servegate._compare.causes import differences
from servegate._compare.generated import CHECK, comparable
from servegate._records.errors import RunnerError, ServerError
from servegate._records.events import Step
from servegate._records.finding import Finding, Verdict
from servegate._records.generated import Generated
from servegate._run.runner.changed_lines import as_sent, traced
from servegate._run.runner.jobs import Job
from servegate._run.runner.side import SideRun
from servegate._servers.live import LiveServer
from servegate._traffic.generated.sender import Sender
from servegate._traffic.generated.stored import packed, unpacked
from servegate._traffic.generated.variation import Variation


def confirm_differences(job: Job, base: SideRun, head: SideRun) -> list[Finding]:
    """Update both results. A server is started again only if there is something to ask it."""
    if not (base.result and head.result):
        return []
    old, new = base.result.servers[0].generated, head.result.servers[0].generated
    if not (old and new and comparable(old, new)):
        return []
    before, after = unpacked(old), unpacked(new)
    own = [one for one in after if one not in before and one.key not in new.shown]
    try:
        if own and job.run.focus:
            # The head has had requests about its change, whose right replies only the base knows.

            def ask_base(sender: Sender, live: LiveServer) -> list[Variation]:
                catch_up(sender, new, {one: after[one] for one in own}, harm=may_hurt(live))
                return []

            before = unpacked(old := _ask(job, base, old, ask_base))
        is_new = differences(before, {one: after[one] for one in own})
        # With `--jobs`, the head was judged before the base had its replies.
        is_early = new.against is None and (
            before.keys() - after.keys() or differences(before, after)
        )
        if is_new or is_early:

            def on_head(sender: Sender, live: LiveServer) -> list[Variation]:
                catch_up(sender, old, before, harm=may_hurt(live))
                return confirm_on_head(sender, before, shrink=True)

            after = unpacked(new := _ask(job, head, new, on_head))
        repeated = set(new.confirmed)
        smaller = [one for one in map(Variation.parse, new.shown) if one not in before]

        def on_base(sender: Sender, live: LiveServer) -> list[Variation]:
            sender.send(one for one in smaller if may_hurt(live) or not one.odd)
            todo = unconfirmed_on_base(sender.replies, after, lambda one: one.key in repeated)
            shown = [one for one in after if one.key in new.shown and one in sender.replies]
            sender.repeat(todo, alone=2)
            sender.repeat(shown, alone=0)
            return []

        if unconfirmed_on_base(before, after, lambda one: one.key in repeated):
            _ask(job, base, old, on_base)
    except (ServerError, RunnerError, Outcome) as error:
        text = f"replies to generated requests differ, and could not be asked for again: {error}"
        return [head.side.slot.scope.finding(CHECK, Verdict.ERROR, text)]
    return []


def _ask(
    job: Job, side: SideRun, saved: Generated, work: Callable[[Sender, LiveServer], list[Variation]]
) -> Generated:
    """Let `work` go on with a side's requests. It gives those that a report is to show."""
    run, slot = job.run, side.side.slot
    run.emit(Step(slot.scope, "asking for further replies to compare", "checks"))
    with side.provide(job, slot) as live:
        run.stopwatch.begin("checks")
        sender = sender_for(live, saved.scenes, run.emit, live.watch)
        sender.replies, sender.fatal = unpacked(saved), known_killers(live)
        shown, bodies = dict(saved.shown), {}
        for one in work(sender, live):
            exchange, body = sender.record(one, side.record)
            shown[one.key] = exchange.id
            if exchange.status:
                bodies[exchange.id] = as_sent(exchange, body)
        if run.focus and side.result and (coverage := side.result.servers[0].coverage):
            more = coverage.of_findings | traced(live, bodies)
            side.update(coverage=replace(coverage, of_findings=more))
    confirmed = sorted({*saved.confirmed, *(one.key for one in sender.repeated)})
    changes = {"replies": packed(sender.replies), "confirmed": confirmed, "shown": shown}
    side.update(generated=(generated := replace(saved, scenes=sender.scenes, **changes)))
    return generated

"""Writes the study's results into its page, between comments that name each table."""

import re
from collections import Counter

from support.planted import BUGS
from support.planted.gate import without_baseline

_MODELS = {
    "parrot": "The parrot",
    "eyes": "The parrot that sees",
    "vision": "Miniature Qwen2-VL",
    "smollm2": "SmolLM2-135M",
}


def write_tables(results, page):
    page.write_text(with_tables(results, page.read_text()))


def with_tables(results, text):
    for name, table in {"totals": _totals, "clean": _clean, "bugs": _bugs}.items():
        before, start, rest = text.partition(f"<!-- {name} -->")
        if start:
            lines = "\n".join(table(results))
            text = f"{before}{start}\n{lines}\n{rest[rest.index('<!-- end -->') :]}"
    return text


def _latest(results):
    return results["before"] | results["after"]


def _totals(results):
    def share(codes, needs):
        caught = sum(bool(needs(some)) for some in codes.values())
        return f"{caught} of {len(codes)} ({caught / max(1, len(codes)):.0%})"

    def without_reference(codes):
        return [code for code in without_baseline(codes) if not code.startswith("own_code")]

    yield "| Caught | With a baseline | With none | With none, and no `reference` |"
    yield "|---|---|---|---|"
    for name, codes in (("First pass", results["before"]), ("Today", _latest(results))):
        yield _row(name, *(share(codes, n) for n in (list, without_baseline, without_reference)))


def _clean(results):
    yield "| Model | Threads | Starts | Clean runs | With a failure |"
    yield "|---|---|---|---|---|"
    runs = list(results["clean"].values())
    for (model, threads), count in Counter((r["model"], r["threads"]) for r in runs).items():
        some = [run for run in runs if (run["model"], run["threads"]) == (model, threads)]
        starts, failed = {run["start"] for run in some}, [run for run in some if run["failures"]]
        yield _row(_MODELS[model], threads, len(starts), count, len(failed))


def _bugs(results):
    for area in dict.fromkeys(bug.area for bug in BUGS.values()):
        yield from ("", f"## {area.capitalize()}", "")
        yield "| Bug | Modelled on | Served | First pass | Today | Failed today |"
        yield "|---|---|---|---|---|---|"
        for bug in (bug for bug in BUGS.values() if bug.area == area):
            repository, number = bug.fix.rsplit("/", 1)
            url = f"https://github.com/{repository}/pull/{number}"
            first, today = results["before"].get(bug.name), _latest(results).get(bug.name)
            codes = without_baseline(today or []) or today or []
            checks = [f"`{name}`" for name in dict.fromkeys(re.split(r"\W", c)[0] for c in codes)]
            yield _row(
                f"`{bug.name}`: {bug.summary}",
                f"[{repository.split('/')[1]} {number}]({url})",
                bug.model,
                _verdict(first),
                _verdict(today),
                ", ".join(checks[:2]) + (f" and {len(checks) - 2} more" if checks[2:] else ""),
            )
    yield ""


def _verdict(codes):
    if codes is None:
        return "Not measured"
    return "Caught" if without_baseline(codes) else "With a baseline" if codes else "**Missed**"


def _row(*cells):
    return f"| {' | '.join(map(str, cells))} |"

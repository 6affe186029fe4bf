"""A results folder with something in every part of the reports. Its figures are made up."""

from random import Random

from servegate._apis.apis import encode
from servegate._records.exchange import Exchange
from servegate._records.finding import Finding, Scope, Verdict
from servegate._records.request import Dialect, Message, Request
from servegate._records.run import CaseResult, Difference, Item, Series, ServerResult, Shift
from servegate._run.results.folder import Results, new_run
from servegate._traffic.load.summary import summarise
from servegate._traffic.media.images import number_image

LOG = "INFO engine ready\nERROR RuntimeError: cannot reshape tensor of 0 elements"


def body_with(*media, text="What number is in the image?"):
    request = Request(messages=(Message("user", (*media, text)),), max_tokens=8)
    return encode(request, "model", Dialect()).body


def write_sample(out, *, requests=40, text="", media=None, **fields):
    """`text` is added to every string that could come from outside."""
    rng = Random(0)
    broken, slow = Scope("vlm" + text, "0.27.1", "images"), Scope("vlm" + text, "0.32.0", "visual")
    media = media or (number_image("4821"), number_image("907"))
    with Results(out) as results:
        failed = Exchange(phase="timed", ok=False, error="HTTP 500" + text, media=len(media))
        results.recorder(broken)(failed, body_with(*media, text="Which numbers?" + text))
        timed, record = [], results.recorder(slow)
        for n in range(requests):
            ttft, tpot = rng.lognormvariate(5, 0.4), rng.gauss(30, 3)
            times = {"due_at": n / 8, "ttft_ms": ttft, "tpot_ms": tpot, "e2e_ms": ttft + 7 * tpot}
            timed.append(
                Exchange(phase="timed", ok=True, text="B" + text, output_tokens=8, **times)
            )
            record(timed[-1], body_with(media[0]) if n < 2 else b"")
        items = [Item(f"number-{n}{text}", not n, "B" + text, "A", timed[n].id) for n in range(2)]
        figures = summarise(timed, requests)
        measured = {name: getattr(figures, name) for name in figures.__struct_fields__}
        where = {"server": slow.server, "release": slow.release}
        cases = [
            CaseResult(
                name="images", planned=4, failed=1, unsent=3, **where | {"release": "0.27.1"}
            ),
            CaseResult(name="visual", accuracy=0.5, unparsed=1, items=items, **where, **measured),
        ]
        crash = Finding(
            server=broken.server,
            release=broken.release,
            case=broken.case,
            check="completion",
            verdict=Verdict.FAIL,
            message="1 of 4 requests failed: the server exited with status 1" + text,
            expected="4821, 907" + text,
            request_id=failed.id,
            log=LOG + text,
            reproduce="servegate run --release 0.27.1 --case images" + text,
        )
        findings = [
            slow.finding("completion", Verdict.PASS, "every request completed" + text),
            slow.finding("baseline_timing", Verdict.INCONCLUSIVE, "too noisy to say" + text),
            slow.within(None).finding("metrics", Verdict.NOT_APPLICABLE, "no /metrics" + text),
            crash,
        ]
        differences = [
            Difference(
                case="visual", metric="accuracy", verdict=Verdict.PASS, before=0.5, after=0.5,
                change=0.0, low=-0.06, high=0.06, lost=[items[1].id], gained=[items[0].id], **where,
            ),
            Difference(
                case="visual", metric="ttft_ms" + text, verdict=Verdict.INCONCLUSIVE, before=140,
                after=152, change=0.086, low=-0.02, high=0.2, **where,
            ),
        ]  # fmt: skip
        series = Series(
            server=slow.server,
            case="visual",
            metric="ttft_ms",
            labels=[f"night {n}{text}" for n in range(20)],
            values=[rng.gauss(120 if n < 13 else 150, 4) for n in range(20)],
            shifts=[Shift(13, 120, 150, True, "from 120 to 150 ms" + text)],
        )
        servers = [
            ServerResult(name=slow.server, release=release, engine="vllm", args=["--dtype" + text])
            for release in ("0.27.1", "0.32.0")
        ]
        parts = {"servers": servers, "cases": cases, "differences": differences, "series": [series]}
        return results.finish(new_run("run", findings, notes=["a note" + text], **parts | fields))

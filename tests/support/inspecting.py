"""Runs checks against a URL, and gives the mock server something like eyes."""

import functools
import hashlib
import random
import re

from msgspec.structs import replace

from servegate._checks.driver import Driver
from servegate._checks.number_media import number_media
from servegate._checks.numbers import Numbers
from servegate._checks.table import named
from servegate._plan.cases import Audio, Case, Images, Video
from servegate._plan.servers import ResolvedServer
from servegate._records.finding import Scope
from servegate._run.resolve.matrix import Slot
from servegate._run.runner.work import send_case
from servegate._servers.serve import serve
from support.fault_proxy import media_bytes

SCOPE = Scope("server")
SALT = 7
CASES = {
    "text": Case(name="text", requests=1, input_tokens=8, output_tokens=4),
    "image": Case(name="image", images=Images()),
    "video": Case(name="video", video=Video()),
    "audio": Case(name="audio", audio=Audio()),
    "transcription": Case(name="transcription", api="transcription", audio=Audio()),
}
_KINDS = {"image_url": "image", "video_url": "video", "input_audio": "audio", "file": "audio"}


class Inspected:
    """The findings of some checks, and the requests that they name."""

    def __init__(self):
        self.findings, self.exchanges, self.driver = [], {}, None

    def record(self, exchange, body):
        exchange.id = f"r{len(self.exchanges)}"
        self.exchanges[exchange.id] = exchange

    def of(self, check):
        return [finding for finding in self.findings if finding.check == check]

    def verdict(self, check):
        (verdict,) = {finding.verdict for finding in self.of(check)}
        return verdict

    @property
    def failed(self):
        """Check -> its first failure."""
        return {f.check: f for f in reversed(self.findings) if f.verdict in ("fail", "error")}


def inspect(
    url, *kinds, send=(), only=("basic",), ours=False, salt=SALT, timeout=300, jobs=1, **settings
):
    """Send the cases in `send`, then probe as if those of `kinds` had run too.

    `only` names the groups and checks. `ours` judges the server as one that servegate started.
    """
    modalities = ["transcription"] if kinds == ("transcription",) else ["text", *kinds]
    spec = ResolvedServer(url=url, modalities=modalities, **settings)
    checks = [check for check in named(only) if check.kind != "comparison" or check.name in only]
    result, findings = Inspected(), []
    with serve(SCOPE, spec, logs=None, timeout=timeout) as live:
        if ours:
            live.spec = replace(live.spec, url=None)
        subject = Slot(SCOPE, live.spec, [*send, *(CASES[kind] for kind in kinds)]).subject
        result.driver = driver = Driver(SCOPE, live, subject, checks, result.record, salt=salt)
        for case in send:
            scope = SCOPE.within(case.name)
            driver.before_case()
            sent = send_case(scope, live, case, driver.judging(scope, result.record), salt=salt)
            findings += driver.after_case(case, sent.outcome)[0]
        result.metrics = driver.metric_families()
        result.findings = driver.conclude(findings + probe_all(driver, jobs))
    return result


def probe_all(driver, jobs=1):
    """The findings of the driver's items, up to the one that finds the server gone or stuck."""
    found = {}
    while waiting := [item for item in driver.items if item not in found]:
        if suspects := driver.probe(waiting, found, jobs):
            found |= suspects.found
            if driver.state.probes[-1].error_kind in ("connect", "timeout"):
                break
    return [finding for item in driver.items for finding in found.get(item, ())]


def files_in(seen):
    return [part["data"] if part["type"] == "file" else media_bytes(part) for part in seen.media]


def sighted(seen):
    """A model that knows the probes' media for `SALT` by sight, and repeats numbers in text."""
    if not seen.media:
        return next(iter(re.findall(r"\d{4}", seen.text)), "It is Paris.")
    numbers = [
        next((n for n in _numbers(part["type"]) if _drawn(_KINDS[part["type"]], n) == data), "1000")
        for part, data in zip(seen.media, files_in(seen), strict=True)
    ]
    return " and ".join(numbers)


def babbling(seen):
    """A model with random weights: nonsense that depends on every byte of the prompt."""
    digest = hashlib.sha256(b"".join([seen.text.encode(), *files_in(seen)])).hexdigest()
    return digest[:12].translate(str.maketrans("0123456789", "ghijklmnop"))


@functools.cache
def _numbers(block):
    kind = "transcription" if block == "file" else _KINDS[block]
    numbers = Numbers(random.Random(f"{SALT} show_media {kind}"))
    return [numbers.draw() for _ in range(24)]


@functools.cache
def _drawn(kind, number):
    return number_media(kind, number).data

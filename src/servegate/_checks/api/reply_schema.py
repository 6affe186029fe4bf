from collections.abc import Iterator

from servegate._apis.asked import read_events
from servegate._apis.frames import load_leniently
from servegate._checks.api._forms import STREAMED, UNARY, misfits
from servegate._checks.api._samples import samples_of, text_apis
from servegate._checks.define import Said, check
from servegate._checks.outcomes import Wrong
from servegate._checks.probe import Probe
from servegate._records.exchange import Exchange


@check(group="api", needs={"text"}, each=text_apis)
def reply_schema(server: Probe) -> Iterator[Said]:
    """Replies and their events have the fields that the API's published schema requires."""
    samples = samples_of(server)
    pairs = (samples.plain, samples.cut)
    unary = faults_of([pair.unary for pair in pairs], stream=False)
    streamed = faults_of([pair.streamed for pair in pairs], stream=True)
    yield from (*unary, *streamed)
    if not (unary or streamed):
        yield "unary and streamed replies have every required field"


def faults_of(replies: list[Exchange], *, stream: bool) -> list[Wrong]:
    """A fault for each field that some reply lacks, or has with a wrong value."""
    way, found = "streamed" if stream else "unary", dict[tuple[str, str], Exchange]()
    for reply in (reply for reply in replies if reply.ok and not reply.raw_clipped):
        raw = reply.raw_reply or ""
        events = [event for _, event in read_events(raw) if event != "[DONE]"]
        for document in events if stream else [load_leniently(raw.encode())]:
            for misfit in misfits((STREAMED if stream else UNARY)[reply.api], document):
                found.setdefault(misfit, reply)
    return [
        Wrong(
            f"{way}.{how}.{path}",
            f"a {way} reply has {'no' if how == 'missing' else 'a wrong'} `{path}`",
            reply,
            expected="what the API's schema requires",
            received=how,
        )
        for (how, path), reply in found.items()
    ]

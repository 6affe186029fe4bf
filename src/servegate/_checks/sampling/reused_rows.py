from collections.abc import Iterator

from servegate._checks.batches import apis, served
from servegate._checks.define import Said, check, outcomes_of
from servegate._checks.outcomes import Untestable, Wrong
from servegate._checks.parrot import DICE
from servegate._checks.probe import Probe
from servegate._checks.sampling._settings import THROWS, faces, is_owed, throwing

# Each leaves only the likeliest face.
_TIGHT = {"top_k": 1, "top_p": 0.1, "min_p": 0.9}
_LIKELIEST = next(iter(DICE))
_REQUESTS = 16


@check(group="sampling", needs={"parrot"}, each=apis("chat"))
def reused_rows(server: Probe) -> Iterator[Said]:
    """While short requests come and go, each keeps its own cut-off."""
    for setting in _TIGHT:
        if is_owed(server, setting):
            yield from outcomes_of(_kept, server, setting)


def _kept(server: Probe, setting: str) -> str:
    """An engine gives a new request the batch's row that another has just left."""
    fields = {"temperature": 1.0, setting: _TIGHT[setting]}
    requests = [throwing(server, 2 + place % 3, **fields) for place in range(_REQUESTS)]
    # Only a few are in flight, so that one arrives whenever one ends.
    replies = server.site.client.send_all(requests * 2, concurrency=4)
    server.site.probes += replies
    for reply in served(replies, setting):
        if set(faces(reply)) != {_LIKELIEST}:
            (alone,) = served([server.send(throwing(server, THROWS // 2, **fields))], setting)
            if set(faces(alone)) != {_LIKELIEST}:
                raise Untestable(f"{setting} fails even alone, which `cut_offs` judges", alone)
            message = f"{setting} holds alone, and is lost among requests that come and go"
            raise Wrong(f"{setting}_lost", message, reply, expected=f"only{_LIKELIEST}")
    return f"{setting} held in {len(replies)} short requests"

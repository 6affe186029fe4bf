from servegate._checks.define import check
from servegate._checks.numerics._rings import READ_BACK, ring, skip_unless_raw
from servegate._checks.outcomes import NotSupported
from servegate._checks.probe import Probe
from servegate._models.parrot.script import LAG


@check(group="numerics", needs={"parrot"}, late=True)
def own_output(server: Probe) -> str:
    """In a long answer the parrot copies its own output, so what decoding caches is right."""
    skip_unless_raw(server)
    if (server.context_length() or 2048) < (needed := 2 * LAG + 2 * READ_BACK):
        raise NotSupported(f"the context is shorter than {needed:,} tokens")
    long = ring(server, LAG + READ_BACK)
    long.insist(server.ask(long.request, "a long answer"), "text", "in a long answer")
    return f"{READ_BACK} tokens of its own output were read back exactly"

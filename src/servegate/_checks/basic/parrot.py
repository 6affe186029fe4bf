"""The check on which all that needs a parrot rests."""

from servegate.extend import Probe, check, tried_parrot


@check(group="basic", area="text", needs={"parrot"}, early=True)
def parrot(server: Probe) -> str:
    """The server is a parrot, and says a script exactly. Its other checks rest on this one."""
    return f"the parrot said its script, and can say {tried_parrot(server).longest_script} tokens"

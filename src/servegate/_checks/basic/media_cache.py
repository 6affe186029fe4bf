from servegate._checks.define import check
from servegate._checks.outcomes import BeyondModel, NotSupported
from servegate._checks.probe import Probe
from servegate._checks.showing import misread, show_media


@check(group="basic", area="media", needs={"media"}, each=lambda subject: subject.media, late=True)
def media_cache(server: Probe) -> str:
    """The same text with new media does not get the old answer."""
    shown = server.gathered(show_media, server.part)
    if shown.level == "tokens":
        raise NotSupported("the plan sets the level `tokens`, so answers are not judged")
    if shown.level == "differ":
        shown.contrasts[0].insist()
        return f"the output follows {shown.contrasts[0].what}"
    for position, reading in enumerate(shown.in_turn):
        earlier = {number for before in shown.in_turn[:position] for number in before.numbers}
        if number := reading.foreign(earlier):
            message = f"the same text with new media got the old answer, {number}"
            raise misread("old_answer", message, reading)
    if not any(reading.right for reading in shown.in_turn[1:]):
        raise BeyondModel("the model read too little to tell an old answer from a new one")
    return "the same text with new media got a new answer"

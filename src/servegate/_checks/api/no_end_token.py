import re

from servegate._apis.asked import Asked
from servegate._checks.api._samples import samples_of
from servegate._checks.define import check
from servegate._checks.outcomes import Wrong
from servegate._checks.probe import Probe
from servegate._records.exchange import Exchange

_TURN = r"<\|(im_end|eot_id|end_of_text)\|>|<end_of_(turn|utterance)>|<\uff5cend.of.sentence\uff5c>"
_END_OF_TURN = re.compile(_TURN)
# These have other uses too, so they count only as the very end of a finished answer.
_AT_THE_END = re.compile(rf"({_TURN}|<\|(endoftext|end|return)\|>|</s>|<eos>)\s*\Z")
# These ask for special tokens, or make the model write past its end.
_SHOWING = ("echo", "include_stop_str_in_output", "no_stop_trim", "min_tokens", "logit_bias")


def _holds_none(request: Asked, reply: Exchange) -> bool:
    if request.ignore_eos or request.api == "embedding":
        return False
    # A base model, a hot one or one in a grammar can spell a marker out of ordinary tokens.
    free = not (request.tools or request.schema or request.json_mode)
    anywhere = free and request.api != "completion" and request.temperature == 0
    for choice in reply.all_choices:
        found = _END_OF_TURN.search(choice.text) if anywhere else None
        if choice.finish_reason == "stop" and not request.stop:
            found = found or _AT_THE_END.search(choice.text)
        if not found:
            continue
        marker = found[0].strip()
        asked_for = request.field("skip_special_tokens") is False
        quoted = any(
            marker in str(request.field(key)) for key in ("messages", "prompt", "input", "system")
        )
        if asked_for or quoted or "<s>" in choice.text or any(map(request.field, _SHOWING)):
            return False
        raise Wrong(request.api, f"the text holds {marker}", reply, expected="no such token")
    return True


@check(group="api", needs={"text"}, every_reply=_holds_none)
def no_end_token(server: Probe) -> str:
    """No reply's text holds the token that ends a turn."""
    samples_of(server, server.site.subject.text_api)
    return "no answer holds such a token"

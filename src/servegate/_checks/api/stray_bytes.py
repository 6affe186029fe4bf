from collections.abc import Iterator

from msgspec.structs import replace

from servegate._checks.api._samples import Samples, choice_apis, text_apis
from servegate._checks.api._trials import Trial, across_apis, verdicts
from servegate._checks.define import Said, check
from servegate._checks.needs import Subject
from servegate._checks.outcomes import NotSupported, Wrong
from servegate._checks.parrot import END, say
from servegate._checks.probe import Probe
from servegate._records.exchange import Exchange
from servegate._records.request import Api, Message

# So rare that tokenizers spell it in bytes.
_RARE = "𓅱"
_AFTER = "so the rest stays"


def _apis(subject: Subject) -> list[Api]:
    """Without a script it takes `logit_bias`, which only two APIs have."""
    return [*text_apis(subject)] if subject.parrot else choice_apis(subject)


def _plan(server: Probe, samples: Samples) -> list[Trial]:
    if samples.answer.exact:
        request = say(server, f"{_RARE} {_AFTER}", api=samples.api)
        # With one more token after it, the script starts after the first of the character.
        last = Message("user", (*request.messages[-1].parts, END))
        request = replace(request, messages=(*request.messages[:-1], last))
        return Trial("stray_byte", request, _rest_stays).both_ways()
    if (token := _last_byte(server)) is None:
        return []
    request = samples.answer.asking(max_tokens=1, logit_bias={str(token): 100})
    return Trial("stray_byte", request).both_ways()


def _last_byte(server: Probe) -> int | None:
    if route := server.engine.tokenize:
        client = server.site.client
        body = {"model": client.target.model, route.field: _RARE, "add_special_tokens": False}
        match client.post(route.path, body).json():
            case {"tokens": [_, *_, int(token)]}:
                return token
    return None


def _rest_stays(reply: Exchange) -> None:
    if reply.text.replace("\ufffd", "").strip() != _AFTER:
        message = "the text after a broken character is not the script's"
        raise Wrong("text", message, reply, expected=f'U+FFFD or nothing, then "{_AFTER}"')


_sent = across_apis(_apis, _plan)


@check(group="api", needs={"text"}, each=_apis)
def stray_bytes(server: Probe) -> Iterator[Said]:
    """Output that is only a part of a character is answered, and takes no other text with it."""
    nothing = NotSupported("the server tells no token that is part of a character")
    return verdicts(server, _sent(server), nothing)

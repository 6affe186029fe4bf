"""A few plain replies from each API, sent once and all together, which the group's checks share."""

from dataclasses import dataclass
from typing import cast

from msgspec.structs import replace

from servegate._checks.answers import Answer, free_request, scripted
from servegate._checks.needs import Subject
from servegate._checks.outcomes import NotSupported, quote, unanswered, unsupported
from servegate._checks.parrot import aim_ahead
from servegate._checks.probe import Probe
from servegate._records.exchange import Exchange
from servegate._records.request import Api, Request

# The budget that cuts the plain answer.
CUT = 3


@dataclass(frozen=True)
class Pair:
    """A unary request with its reply, and the reply to the same request as a stream."""

    request: Request
    unary: Exchange
    streamed: Exchange


@dataclass(frozen=True)
class Samples:
    api: Api
    answer: Answer
    plain: Pair
    cut: Pair
    accents: Pair | None
    # Whether texts can be compared. Random weights make broken characters and close choices.
    comparable: bool

    @property
    def was_cut(self) -> bool:
        """Whether the answer is surely longer than `CUT` tokens."""
        reply = self.answer.reply
        return (reply.output_tokens or len(reply.text.split())) > CUT + 1

    @property
    def finished(self) -> bool:
        """Whether the answer came to an end of its own."""
        reply = self.plain.unary
        budget = reply.max_tokens or 0
        return reply.finish_reason == "stop" and (reply.output_tokens or 0) < budget


def text_apis(subject: Subject) -> tuple[Api, ...]:
    """The APIs that generate text. A model with no chat template has one."""
    if subject.text_api == "chat":
        return ("chat", "completion", "responses", "messages")
    return ("completion",) if subject.text_api else ()


def choice_apis(subject: Subject) -> list[Api]:
    return [api for api in text_apis(subject) if api in ("chat", "completion")]


def all_apis(subject: Subject) -> list[Api]:
    embeds: list[Api] = ["embedding"] if "embedding" in subject.spec.modalities else []
    return [*text_apis(subject), *embeds]


def smallest(server: Probe, prompt: str) -> Request:
    """A request for one token or one embedding on the check's part. `n/a` if it is not served."""
    if server.part == "embedding":
        return server.request(prompt, api="embedding", max_tokens=None)
    return server.request(prompt, api=samples_of(server).api, max_tokens=1, allow_empty=True)


def samples_of(server: Probe, api: str | None = None) -> Samples:
    """Those of `api`, which by default is the check's part. `n/a` if the server has no such API."""
    return server.gathered(_one_api, api or server.part)


def served(server: Probe) -> list[Api]:
    """The APIs that gave their plain answer."""
    return [api for api, pairs in server.gathered(_every_api).items() if pairs["plain"].unary.ok]


def _one_api(server: Probe) -> Samples:
    api, subject = cast(Api, server.part), server.site.subject
    pairs = server.gathered(_every_api)[api]
    plain = pairs["plain"]
    if unsupported(plain.unary) and api != subject.text_api:
        raise NotSupported(f"not supported: {quote(plain.unary)}", plain.unary)
    if not plain.unary.ok:
        raise unanswered("a plain question", plain.unary)
    answer = Answer(plain.request, plain.unary, exact=False)
    if subject.parrot:
        answer = scripted(plain.request, plain.unary, "plain")
    return Samples(api, answer, plain, pairs["cut"], pairs.get("accents"), not subject.miniature)


def _every_api(server: Probe) -> dict[Api, dict[str, Pair]]:
    subject, asked = server.site.subject, []
    if subject.parrot:
        aim_ahead(server, "", text_apis(subject))
    for api in text_apis(subject):
        plain = free_request(server, "plain", api)
        asked += [(api, "plain", plain), (api, "cut", replace(plain, max_tokens=CUT))]
        if subject.parrot or (api == subject.text_api and not subject.miniature):
            asked.append((api, "accents", free_request(server, "accents", api)))
    requests = [replace(r, stream=stream) for *_, r in asked for stream in (False, True)]
    replies = iter(server.send_together(requests, "a plain question"))
    pairs: dict[Api, dict[str, Pair]] = {}
    for api, name, request in asked:
        pairs.setdefault(api, {})[name] = Pair(request, next(replies), next(replies))
    return pairs

"""A few plain replies from each API, sent once and all together, which the group's checks share."""

from dataclasses import dataclass
from itertools import cycle, islice

from msgspec.structs import replace

from servegate.extend import (
    Answer,
    Endpoint,
    Exchange,
    NotSupported,
    Probe,
    Request,
    Subject,
    apis_taking,
    endpoint_named,
    fixture,
    free_request,
    parrot_of,
    quote,
    scripted,
    unanswered,
    unsupported,
)

# The budget that cuts the plain answer.
CUT = 3
TEXT_APIS = apis_taking()
CHOICE_APIS = apis_taking("n", "top_p")
# No tokenizer has a token for two of these, so each is at least one.
_NOUNS = (" water", " house", " table", " music", " river", " king", " door")


@dataclass(frozen=True)
class Pair:
    """A unary request with its reply, and the reply to the same request as a stream."""

    request: Request
    unary: Exchange
    streamed: Exchange


@dataclass(frozen=True)
class Samples:
    api: str
    answer: Answer
    plain: Pair
    cut: Pair
    accents: Pair | None
    # Whether texts can be compared. Random weights make broken characters and close choices.
    comparable: bool
    least_budget: int

    def granted(self, reply: Exchange, budget: int) -> int:
        """The budget to which a reply is held, since a gateway may raise one that is too small."""
        return max(budget, self.least_budget) if (reply.output_tokens or 0) > budget else budget

    @property
    def endpoint(self) -> Endpoint:
        return endpoint_named(self.api)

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


def all_apis(subject: Subject) -> list[str]:
    return [*TEXT_APIS(subject), *["embedding"] * ("embedding" in subject.model.modalities)]


def nouns(count: int) -> str:
    return "".join(islice(cycle(_NOUNS), count))


def smallest(server: Probe, prompt: str) -> Request:
    """A request for one token or one embedding on the check's part. `n/a` if it is not served."""
    if server.part == "embedding":
        return server.request(prompt, api="embedding", max_tokens=None)
    return server.request(prompt, api=samples_of(server).api, max_tokens=1, allow_empty=True)


def samples_of(server: Probe, api: str | None = None) -> Samples:
    """Those of `api`, which by default is the check's part. `n/a` if the server has no such API."""
    return _samples(server, api or server.part)


def answering(server: Probe) -> list[str]:
    """The APIs that gave their plain answer."""
    return [api for api, pairs in plain_answers(server).items() if pairs["plain"].unary.ok]


@fixture
def _samples(server: Probe) -> Samples:
    api, subject = server.api, server.subject
    pairs = plain_answers(server)[api]
    plain = pairs["plain"]
    if unsupported(plain.unary) and api != subject.text_api:
        raise NotSupported(f"not supported: {quote(plain.unary)}", plain.unary)
    if not plain.unary.ok:
        raise unanswered("a plain question", plain.unary)
    answer = Answer(plain.request, plain.unary, exact=False)
    if subject.model.is_exact:
        answer = scripted(plain.request, plain.unary, "plain")
    cut, accents, comparable = pairs["cut"], pairs.get("accents"), not subject.model.is_random
    return Samples(api, answer, plain, cut, accents, comparable, server.least_budget)


@fixture
def plain_answers(server: Probe) -> dict[str, dict[str, Pair]]:
    subject, asked = server.subject, []
    if subject.model.is_exact:
        parrot_of(server).prepare("", TEXT_APIS(subject))
    for api in TEXT_APIS(subject):
        plain = free_request(server, "plain", api)
        asked += [(api, "plain", plain), (api, "cut", replace(plain, max_tokens=CUT))]
        if subject.model.is_exact or (api == subject.text_api and not subject.model.is_random):
            asked.append((api, "accents", free_request(server, "accents", api)))
    requests = [replace(r, stream=stream) for *_, r in asked for stream in (False, True)]
    replies = iter(server.send_together(requests, "a plain question"))
    pairs: dict[str, dict[str, Pair]] = {}
    for api, name, request in asked:
        pairs.setdefault(api, {})[name] = Pair(request, next(replies), next(replies))
    return pairs

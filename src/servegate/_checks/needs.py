"""What a check may need of a server, and what is known of a server before it starts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from servegate._plan.servers import Server
from servegate._records.request import Api


@dataclass(frozen=True)
class Subject:
    """The server under test, as the plan describes it and its cases use it."""

    spec: Server
    # The API that text goes to: `completion` for a model with no chat template. None: no text.
    text_api: Api | None
    # The kinds of media that the cases send.
    media: tuple[str, ...] = ()
    # Whether its `reference` is the model's own code, and no other server.
    own_code: bool = False
    # The names of the engine's settings that it was started with.
    settings: tuple[str, ...] = ()

    @property
    def parrot(self) -> bool:
        return bool(self.spec.parrot)

    @property
    def miniature(self) -> bool:
        # A miniature that we did not build can be declared only through its level.
        foreign = bool(self.spec.url or self.spec.command)
        return bool(self.spec.miniature) or (foreign and self.spec.perception.level == "differ")


@dataclass(frozen=True)
class Need:
    """Without `excuse`, a server that lacks this does not owe the check. With one, it is `n/a`."""

    words: str
    met: Callable[[Subject], bool]
    excuse: str | None = None
    # A parrot does not owe the check, whatever the excuse.
    not_of_parrots: bool = False

    def waives(self, subject: Subject) -> bool:
        """Whether this server does not owe a check that has this need."""
        if self.not_of_parrots and subject.parrot:
            return True
        return self.excuse is None and not self.met(subject)


NEEDS: Mapping[str, Need] = {
    "text": Need("text", lambda subject: subject.text_api is not None),
    "chat": Need("chat", lambda subject: subject.text_api == "chat"),
    "media": Need("media", lambda subject: bool(subject.media)),
    "embedding": Need("embeddings", lambda subject: "embedding" in subject.spec.modalities),
    "reference": Need("a `reference`", lambda subject: subject.spec.reference is not None),
    "parrot": Need("a parrot", lambda subject: subject.parrot),
    "own_code": Need("`reference: transformers`", lambda subject: subject.own_code),
    "no_parrot": Need("a model other than the parrot", lambda subject: not subject.parrot),
    "real_model": Need(
        "a trained model",
        lambda subject: not (subject.miniature or subject.parrot),
        "a miniature's weights are random",
        not_of_parrots=True,
    ),
    "managed": Need(
        "a server that servegate starts, or `allow_harm`",
        lambda subject: subject.spec.managed or subject.spec.allow_harm,
        "it can wedge a server that servegate did not start; `allow_harm: true` lets it run",
    ),
}

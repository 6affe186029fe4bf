"""What a check may need of a server, and what is known of a server before it starts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import get_args

from servegate._engines.settings import EngineSetting, Feature
from servegate._engines.table import DEFAULT_ENGINE, ENGINES
from servegate._models.model import Model, has_own_family, model_of, settings_on
from servegate._plan.servers import Server, resolved
from servegate._records.run import DeployedFlag


@dataclass(frozen=True)
class Subject:
    """The server under test, as the plan describes it and its cases use it."""

    spec: Server
    # The API that text goes to: `completion` for a model with no chat template. None: no text.
    text_api: str | None
    # The kinds of media that the cases send, or that a parrot takes.
    media: tuple[str, ...] = ()
    # Whether its `reference` is the model's own code, and no other server.
    own_code: bool = False

    @cached_property
    def model(self) -> Model:
        return model_of(self.spec)

    @property
    def switched_on(self) -> list[EngineSetting]:
        """Its named settings, as its engine defines them."""
        return settings_on(self.spec)

    @cached_property
    def features(self) -> frozenset[Feature]:
        """What its named settings give it."""
        return frozenset(name for one in self.switched_on for name in one.features)

    @property
    def deployed(self) -> tuple[DeployedFlag, ...]:
        """The flags and variables of its `deployment`, with what has become of each."""
        return resolved(self.spec).deployed

    @property
    def is_of_many(self) -> bool:
        """Whether it is one of the servers that `families` or `settings` stand for."""
        return resolved(self.spec).is_of_many

    @property
    def is_attempt(self) -> bool:
        """Whether it has flags that a change suggests, and that nobody has vouched for."""
        return resolved(self.spec).is_attempt

    @property
    def is_of_families(self) -> bool:
        """Whether it is one of the servers that a parrot's `families` stand for."""
        return resolved(self.spec).is_of_families

    @property
    def has_own_family(self) -> bool:
        """Whether it is a parrot for which the plan chooses a family or a template."""
        return has_own_family(self.spec)

    @property
    def tries_other_parsers(self) -> bool:
        """Whether it is the one of `families: all` on which parsers of no family are tried."""
        return bool(resolved(self.spec).beside_families)

    @property
    def is_tools_only(self) -> bool:
        """Whether it is a family's second server, which leaves the reasoning parser out."""
        return self.is_of_families and not self.reads_reasoning

    @property
    def reads_reasoning(self) -> bool:
        """Whether a parrot's server has its family's reasoning parser, if there is one."""
        return resolved(self.spec).reads_reasoning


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
        if self.not_of_parrots and subject.model.is_exact:
            return True
        return self.excuse is None and not self.met(subject)


def _of_feature(name: Feature) -> Need:
    return Need(f"a setting for `{name}`", lambda subject: name in subject.features)


def _is_pooling_parrot(subject: Subject) -> bool:
    return subject.model.is_exact and subject.model.pools is not None


def _has_scenes(subject: Subject) -> bool:
    if subject.model.sense == "transcription":
        engine = ENGINES.get(subject.spec.engine or DEFAULT_ENGINE)
        return bool(engine and engine.generating.transcriptions)
    return subject.text_api is not None or _is_pooling_parrot(subject)


NEEDS: Mapping[str, Need] = {
    "text": Need("text", lambda subject: subject.text_api is not None),
    "chat": Need("chat", lambda subject: subject.text_api == "chat"),
    "media": Need("media", lambda subject: bool(subject.media)),
    "embedding": Need("embeddings", lambda subject: "embedding" in subject.model.modalities),
    "reference": Need("a `reference`", lambda subject: subject.spec.reference is not None),
    "parrot": Need("a parrot", lambda subject: subject.model.recites),
    "media_parrot": Need("a parrot for media", lambda subject: subject.model.sense is not None),
    "pooling_parrot": Need("a parrot that pools", _is_pooling_parrot),
    "scenes": Need(
        "text, or a parrot that pools or transcribes",
        _has_scenes,
    ),
    **{name: _of_feature(name) for name in get_args(Feature)},
    "families": Need("`families`", lambda subject: subject.is_of_families),
    "own_code": Need("`reference: transformers`", lambda subject: subject.own_code),
    "no_parrot": Need("a model other than the parrot", lambda subject: not subject.model.is_exact),
    "real_model": Need(
        "a trained model",
        lambda subject: subject.model.is_trained,
        "a miniature's weights are random",
        not_of_parrots=True,
    ),
    "managed": Need(
        "a server that servegate starts, or `allow_harm`",
        lambda subject: subject.spec.managed or subject.spec.allow_harm,
        "it can wedge a server that servegate did not start; `allow_harm: true` lets it run",
    ),
}

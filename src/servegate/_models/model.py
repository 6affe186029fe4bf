"""What a server serves, as far as the plan says: enough to choose checks, and to judge replies."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from servegate._engines.settings import EngineSetting
from servegate._engines.table import DEFAULT_ENGINE, ENGINES
from servegate._plan.servers import Parrot, Server, resolved
from servegate._records.request import POOLING, Modality

Sense = Literal["image", "audio", "transcription"]
_SENSES: dict[Modality, Sense] = {
    "image": "image",
    "video": "image",
    "audio": "audio",
    "transcription": "transcription",
}


def senses_in(modalities: Iterable[Modality]) -> list[Sense]:
    """The parrots for media that it takes to serve these."""
    return [*dict.fromkeys(_SENSES[one] for one in modalities if one in _SENSES)]


@dataclass(frozen=True, kw_only=True)
class Model:
    """The model behind a server. It is one of exact, random and trained."""

    weights: Literal["exact", "random", "trained"]
    # What servegate builds before it starts the server. None: the model is served as it is.
    built_as: Literal["parrot", "miniature"] | None
    modalities: tuple[Modality, ...]
    # How much it must prove about its media: that it reads them, that its answers differ with
    # them, or only that they are counted as tokens. A parrot has the group `media` instead.
    perception: Literal["read", "differ", "tokens"]
    # The family in which a parrot writes its calls, if the plan names one.
    family_name: str | None = None

    @property
    def is_exact(self) -> bool:
        """A parrot: it says any script, so the right reply is known in advance."""
        return self.weights == "exact"

    @property
    def recites(self) -> bool:
        """A parrot that says scripts. It may see or hear too."""
        return self.is_exact and not self.pools and self.sense != "transcription"

    @property
    def sense(self) -> Sense | None:
        """Which of the parrots for media it is. The one for images takes video too."""
        return next(iter(senses_in(self.modalities)), None) if self.is_exact else None

    @property
    def media(self) -> tuple[Modality, ...]:
        """Those of its modalities that are media."""
        return tuple(one for one in self.modalities if one in _SENSES)

    @property
    def pools(self) -> Modality | None:
        """What it pools its input for, if it generates nothing."""
        return self.modalities[0] if self.modalities and {*self.modalities} <= {*POOLING} else None

    @property
    def is_random(self) -> bool:
        """A miniature: its arithmetic is a real model's, and its text is noise."""
        return self.weights == "random"

    @property
    def is_trained(self) -> bool:
        """Its answers make sense, so an empty or illegible one is a fault."""
        return self.weights == "trained"


def model_of(spec: Server) -> Model:
    """The model that the plan gives this server."""
    # A miniature that someone else built can be declared only through its level of perception.
    declared_random = bool(spec.url or spec.command) and spec.perception.level == "differ"
    is_random = spec.miniature or declared_random
    level = spec.perception.level or ("differ" if spec.miniature else "read")
    return Model(
        weights="exact" if spec.parrot else "random" if is_random else "trained",
        built_as="parrot" if spec.builds_parrot else "miniature" if spec.miniature else None,
        modalities=tuple(spec.modalities),
        perception="tokens" if spec.parrot and senses_in(spec.modalities) else level,
        family_name=spec.parrot.calls if isinstance(spec.parrot, Parrot) else None,
    )


def settings_on(spec: Server) -> list[EngineSetting]:
    """The server's named settings, as its engine defines them."""
    if not (names := resolved(spec).switched_on):
        return []
    known = {one.name: one for one in ENGINES[spec.engine or DEFAULT_ENGINE].settings}
    return [known[name] for name in names]


def has_own_family(spec: Server) -> bool:
    """Whether it is a parrot for which the plan chooses a family or a template."""
    chosen = model_of(spec).family_name or spec.chat_template or (spec.builds_parrot and spec.model)
    return bool(spec.parrot and chosen)

"""The plan when there is no file: one server from the options, or one of the built-in plans."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from servegate._engines.launch import Launch
from servegate._engines.table import DEFAULT_ENGINE, ENGINES
from servegate._engines.vllm import VLLM
from servegate._plan.cases import Case, Images, Size
from servegate._plan.plan import Plan
from servegate._plan.servers import Server, Source
from servegate._records.request import Modality
from servegate._run.resolve.options import Options
from servegate._run.resolve.overrides import elsewhere, names_a_source
from servegate._traffic.workloads.builtin import BUILTIN_CASES, modalities_of

_TRAINED_CASES = (
    *("text", "chat", "images", "mixed_frames"),
    *("shared_image_prefix", "shared_mixed_prefix", "transcription"),
)
_PAYLOAD_CASES = (
    *("chat", "images", "video", "mixed", "mixed_frames"),
    *("shared_image_prefix", "shared_mixed_prefix", "visionarena", "audio"),
)
_MEDIA_PARROTS: dict[str, list[Modality]] = {
    "vlm": ["text", "image", "video"],
    "audio": ["audio"],
    "speech": ["transcription"],
}
# In place of VisionArena's rows, which would be a download: questions about photos of any shape.
_ARENA: dict[str, Any] = {
    "dataset": None,
    "prompts": ["What is in this picture?", "Describe the colours.", "Is anything odd here?"],
    "images": Images(sizes=["1024x768", "480x854", "333x200"], format="jpeg"),
    "requests": 4,
}


def builtin_plan(options: Options) -> tuple[Plan, list[str]]:
    """The plan, and notes on it."""
    size = options.size or "cpu"
    if describes_a_server(options):
        default = VLLM.name if options.families or options.settings else DEFAULT_ENGINE
        engine = None if options.names_a_server else default
        model = _model_of_image(options) or _default_model(options)
        server = Server(engine=engine, model=model, parrot=_implies_parrot(options))
        return Plan(servers={"server": server}, size=size), []
    needs_training = options.suites or options.recorded or options.perception
    if (options.builtin or ("trained" if needs_training else "parrots")) == "trained":
        return _trained(size), []
    return _parrots(size)


def _trained(size: Size) -> Plan:
    vlm = _default_model(Options(engine=DEFAULT_ENGINE))
    return Plan(
        servers={
            "vlm": Server(engine=DEFAULT_ENGINE, model=vlm, modalities=["text", "image"]),
            "speech": Server(
                engine=DEFAULT_ENGINE, model="openai/whisper-tiny", modalities=["transcription"]
            ),
            "parrot": Server(engine=DEFAULT_ENGINE, parrot=True),
        },
        cases=[BUILTIN_CASES[name](size) for name in _TRAINED_CASES],
        size=size,
    )


def _parrots(size: Size) -> tuple[Plan, list[str]]:
    from servegate._servers.install.platforms import misfit

    assert VLLM.launch
    parrot, notes = Server(engine=VLLM.name, parrot=True, source=Source(package=VLLM.name)), []
    if problem := misfit(parrot, VLLM.launch, VLLM.launch.default_release):
        parrot = Server(engine=DEFAULT_ENGINE, parrot=True)
        why = problem.partition(". ")[0]
        notes.append(f"{why}. So the parrots run on `transformers serve`, which takes no video")
    served = ENGINES[str(parrot.engine)].parrots.keys()
    servers = {
        # The other groups ask nothing of media, and the parrot for text is the quickest.
        name: replace(
            parrot, modalities=[m for m in kinds if m in served], checks=["basic", "media"]
        )
        for name, kinds in _MEDIA_PARROTS.items()
    }
    cases = [_unpaced(name, size) for name in _PAYLOAD_CASES]
    cases = [case for case in cases if modalities_of(case) <= served]
    return Plan(servers=servers | {"parrot": parrot}, cases=cases, size=size), notes


def _unpaced(name: str, size: Size) -> Case:
    """A parrot answers far sooner than the next request would be due."""
    return replace(
        BUILTIN_CASES[name](size), rate=None, **(_ARENA if name == "visionarena" else {})
    )


def describes_a_server(options: Options) -> bool:
    return bool(
        options.names_a_server or options.model or options.parrot or _implies_parrot(options)
    )


def _implies_parrot(options: Options) -> bool:
    return bool(options.families or (options.settings and not options.model))


def with_one_default_model(sides: Sequence[Options]) -> list[Options]:
    """Give servers that are compared the same model, where their default ones would differ."""
    models = {spec.model for side in sides for spec in builtin_plan(side)[0].servers.values()}
    of_image = next(filter(None, map(_model_of_image, sides)), None)
    if of_image and len(models) == 2 and None not in models:
        return [replace(side, model=side.model or of_image) for side in sides]
    return list(sides)


def _launch_of_model(options: Options) -> Launch | None:
    """How the options' engine starts, if servegate starts it and chooses its model."""
    engine = ENGINES.get(options.engine or "")
    is_chosen = options.parrot or _implies_parrot(options) or elsewhere(options)
    return engine.launch if engine and not is_chosen else None


def _default_model(options: Options) -> str | None:
    launch = _launch_of_model(options)
    return launch.default_model if launch else None


def _model_of_image(options: Options) -> str | None:
    """The default model of the engine's image, where that has one of its own and may be used."""
    launch = None if names_a_source(options) else _launch_of_model(options)
    return launch.image.default_model if launch and launch.image else None

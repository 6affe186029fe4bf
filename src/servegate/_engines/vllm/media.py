"""How vLLM takes media."""

from servegate._engines.media import MediaHandling, MediaOption

TRUST_OPTIONS = "--trust-request-mm-kwargs"
# It would otherwise run the encoder on the largest input at its start, to size its memory.
_FLAGS = {"--skip-mm-profiling": None, TRUST_OPTIONS: None}


def _to_processor(**options: object) -> dict[str, object]:
    return {"mm_processor_kwargs": options}


def _to_decoder(kind: str, **options: object) -> dict[str, object]:
    return {"media_io_kwargs": {kind: options}}


MEDIA = MediaHandling(
    parrots=dict.fromkeys(("image", "video", "audio", "transcription"), _FLAGS),
    resizes_as_model=True,
    takes_jpeg_frames=True,
    options=(
        MediaOption(
            "size",
            "fewer_pixels",
            _to_processor(size={"shortest_edge": 4096, "longest_edge": 16_384}),
        ),
        MediaOption("max_pixels", "fewer_pixels", _to_processor(max_pixels=16_384)),
        MediaOption("image_mean", "higher_mean", _to_processor(image_mean=[0.75] * 3)),
        MediaOption(
            "background", "blue_background", _to_decoder("image", rgba_background_color=[0, 0, 255])
        ),
        MediaOption("processor_fps", "one_per_second", _to_processor(fps=1)),
        MediaOption("processor_frames", "six_frames", _to_processor(num_frames=6, fps=None)),
        MediaOption("decoder_fps", "one_per_second", _to_decoder("video", fps=1)),
        MediaOption("decoder_frames", "six_frames", _to_decoder("video", num_frames=6)),
    ),
)

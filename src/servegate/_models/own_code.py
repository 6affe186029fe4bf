"""What a model's own code in transformers makes of some prompts."""

import io
import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from servegate._records.errors import RunnerError
from servegate._records.events import silent
from servegate._records.exchange import TokenChoice
from servegate._records.request import Media
from servegate._system.processes import faults
from servegate._system.processes.process import run_tool
from servegate._system.text import printable, shorten


class Computed(Struct, frozen=True):
    """What the model's own code makes of one prompt."""

    prompt_ids: list[int]
    text: str
    tokens: list[TokenChoice]
    # Why transformers could not take this prompt's media.
    trouble: str | None = None


def decoded(media: Media) -> dict[str, Any]:
    """A prompt's `media`. It is decoded here, since an engine's environment may have no decoder."""
    import av
    import numpy as np
    from PIL import Image

    from servegate._traffic.media import audio, video

    rate = audio.RATE if media.kind == "audio" else video.FRAMES_PER_SECOND
    if media.kind == "audio":
        array: np.ndarray[Any, Any] = np.frombuffer(audio.wav_samples(media.data), "<i2")
    elif media.kind == "image":
        array = np.asarray(Image.open(io.BytesIO(media.data)).convert("RGB"))
    else:
        with av.open(io.BytesIO(media.data), "r") as clip:
            array = np.stack([frame.to_ndarray(format="rgb24") for frame in clip.decode(video=0)])
    layout = {"type": array.dtype.str, "shape": array.shape}
    return {"kind": media.kind, "rate": rate, "data": array.tobytes(), **layout}


def compute(
    python: Path,
    model: Path,
    prompts: Sequence[Mapping[str, Any]],
    *,
    template: str | None = None,
    template_arguments: Mapping[str, Any] | None = None,
    processor_arguments: Mapping[str, Any] | None = None,
    dtype: str = "float32",
    env: Mapping[str, str] | None = None,
) -> list[Computed]:
    """Run `own_code_script.py`, which describes `prompts`, on the CPU. Raises RunnerError."""
    job: dict[str, Any] = {
        "model": str(model),
        "dtype": dtype,
        "prompts": prompts,
        "template": template,
    }
    job["template_arguments"] = template_arguments or {}
    job["processor_arguments"] = processor_arguments or {}
    script = Path(__file__).with_name("own_code_script.py")
    with tempfile.TemporaryDirectory(prefix="servegate-") as folder:
        given, result, log = (Path(folder) / name for name in ("job", "result", "log"))
        given.write_bytes(msgspec.json.encode(job))
        argv = [str(python), "-I", "-u", str(script), str(given), str(result)]
        ok, lines = run_tool(
            argv, {**os.environ, "HF_HUB_OFFLINE": "1", **(env or {})}, log, silent
        )
        if not ok:
            root, _, advice = faults.summary(lines)
            message = f"transformers cannot run this model: {shorten(root, 400).rstrip('.')}."
            raise RunnerError(
                f"{message} {advice or ''}".rstrip(), printable("\n".join(lines[-40:]))
            )
        return msgspec.json.decode(result.read_bytes(), type=list[Computed])

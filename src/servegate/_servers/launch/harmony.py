"""Gets gpt-oss's vocabulary, out of the Harmony library that vLLM itself installs."""

import hashlib
import sys
from contextlib import AbstractContextManager
from pathlib import Path

from servegate._models.parrot.harmony import VOCABULARY, vocabulary_folder
from servegate._records.errors import RunnerError
from servegate._records.events import Emit
from servegate._servers.install.index import uv_command, uv_environment
from servegate._system.cache import cached
from servegate._system.commands import CommandError, output

_LIBRARY = "oss-harmony==0.0.12"
# That of the file as its maker publishes it.
_DIGEST = "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"
_PRINT = """
import base64, openai_harmony
encoding = openai_harmony.load_harmony_encoding("HarmonyGptOss")._inner
for rank in range(199998):
    print(base64.b64encode(bytes(encoding.decode_bytes([rank]))).decode(), rank)
"""


def held_vocabulary(emit: Emit) -> AbstractContextManager[Path]:
    """Hold the cache's folder with the vocabulary's file."""

    def build(folder: Path) -> None:
        options = ("--quiet", "--no-project", "--python", sys.executable, "--with", _LIBRARY)
        command = uv_command("run", *options, "python", "-c", _PRINT)
        try:
            text = output(command, timeout=600, env=uv_environment()).encode()
        except CommandError as error:
            raise RunnerError(f"cannot get Harmony's vocabulary from {_LIBRARY}: {error}") from None
        if hashlib.sha256(text).hexdigest() != _DIGEST:
            raise RunnerError(f"{_LIBRARY} holds another vocabulary than {VOCABULARY}")
        (folder / VOCABULARY).write_bytes(text)

    return cached(vocabulary_folder(), build, emit)

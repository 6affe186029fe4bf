"""Ollama. It takes its settings from the environment, and its model once it is running."""

from servegate._engines.profile import Engine, Launch, Reading, Sampler, Signature
from servegate._records.request import Dialect

OLLAMA = Engine(
    name="ollama",
    # It drops every field that OpenAI's API lacks, without a word.
    dialect=Dialect(ignore_eos=False, video_block=None),
    sampler=Sampler(longest_run=30),
    raw_completions=False,
    signatures=(Signature(path="/", pattern=r"^Ollama is running"),),
    version=Reading(path="/api/version", keys=("version",)),
    launch=Launch(
        program="ollama",
        conda_package="ollama",
        modelfile=True,
        gguf=True,
        settings={"context_length": "OLLAMA_CONTEXT_LENGTH"},
        env={"OLLAMA_NO_CLOUD": "1", "OLLAMA_KEEP_ALIVE": "-1", "OLLAMA_NUM_PARALLEL": "4"},
        cpu_context=4096,
        memory_gib=0.5,
    ),
)

"""Ollama. It takes its settings from the environment, and its model once it is running."""

from pathlib import Path

from servegate._engines.launch import Launch
from servegate._engines.parsers import Parser, Parsers
from servegate._engines.profile import Engine, Reading, Sampler
from servegate._engines.settings import Signature
from servegate._records.request import Dialect

OLLAMA = Engine(
    name="ollama",
    # It drops every field that OpenAI's API lacks, without a word.
    dialect=Dialect(ignore_eos=False, video_block=None),
    sampler=Sampler(longest_run=30),
    parsers=Parsers(
        tool=Parser(advice="give the model a TEMPLATE that renders `.ToolCalls`"),
        reasoning=Parser(advice="give the model a TEMPLATE that renders `.Thinking`"),
    ),
    raw_completions=False,
    signatures=(Signature(path="/", pattern=r"^Ollama is running"),),
    version=Reading(path="/api/version", keys=("version",)),
    defect_table=Path(__file__).with_name("defects.yaml"),
    launch=Launch(
        program="ollama",
        conda_package="ollama",
        modelfile=True,
        gguf=True,
        options={"context_length": "OLLAMA_CONTEXT_LENGTH"},
        env={"OLLAMA_NO_CLOUD": "1", "OLLAMA_KEEP_ALIVE": "-1", "OLLAMA_NUM_PARALLEL": "4"},
        cpu_context=4096,
        memory_gib=0.5,
    ),
)

"""llama.cpp's server."""

from pathlib import Path
from typing import Any

from servegate._engines.arithmetic import Arithmetic, Precision
from servegate._engines.launch import Image, Launch, Limit
from servegate._engines.llama_cpp.deploying import DEPLOYING
from servegate._engines.llama_cpp.settings import CONTROLS, SETTINGS
from servegate._engines.media import MediaHandling
from servegate._engines.parsers import Parser, Parsers
from servegate._engines.profile import Engine, Generating, Pins, Reading, Sampler, Starter, Tokenize
from servegate._engines.settings import Signature
from servegate._records.request import Dialect

_OTHER_TEMPLATE = ("--no-jinja", "--skip-chat-parsing", "--chat-template", "--chat-template-file")
_ADVICE = "start llama.cpp with `{}`, and a chat template that renders such a turn"


def _uncached(word: str) -> dict[str, Any]:
    return {"cache_prompt": False}


LLAMA_CPP = Engine(
    name="llama.cpp",
    sampler=Sampler(
        additions={"top_k": "top_k", "min_p": "min_p", "repetition_penalty": "repeat_penalty"}
    ),
    dialect=Dialect(video_block="input_video"),
    parsers=Parsers(
        tool=Parser(overridden_by=_OTHER_TEMPLATE, advice=_ADVICE.format("--jinja")),
        reasoning=Parser(
            overridden_by=(*_OTHER_TEMPLATE, "--reasoning-format"),
            advice=_ADVICE.format("--jinja --reasoning-format deepseek"),
        ),
        from_template=True,
        unreadable="Failed to parse input at pos",
        template_variables="chat_template_kwargs",
    ),
    arithmetic=Arithmetic(
        cold=_uncached,
        rendering=("/apply-template", {}),
        # Its KV cache is float16 whatever the weights are.
        best_precision="mixed",
        lists_weights=True,
    ),
    precision=Precision(cache_type_flags=("--cache-type-k", "--cache-type-v", "-ctk", "-ctv")),
    media=MediaHandling(
        # It does not read the limits of the parrot's processor.
        parrots={"image": {"--image-min-tokens": "4", "--image-max-tokens": "64"}, "audio": {}},
        projector_flag="--mmproj",
        sound_tokens=1500,
    ),
    generating=Generating(
        surface=Path(__file__).with_name("surface.yaml"),
        requests=(2400, 3000),
        metrics=r"llamacpp:(prompt_tokens|tokens_predicted)_total",
    ),
    tokenize=Tokenize(path="/tokenize", field="content"),
    counters={
        "prompt_tokens": "llamacpp:prompt_tokens_total",
        "output_tokens": "llamacpp:tokens_predicted_total",
        "running": "llamacpp:requests_processing",
    },
    counts_cached_tokens=False,
    metrics_flag="--metrics",
    # It looks for a unary client's hang-up only after a second in which it has answered nobody,
    # and a reading is an answer.
    scrape_pause_s=1.5,
    signatures=(
        Signature(path="/v1/models", pattern=r'"owned_by":\s*"llamacpp"'),
        Signature(path="/metrics", pattern=r"(?m)^llamacpp:"),
    ),
    version=Reading(path="/props", keys=("build_info",)),
    chat_template=Reading(path="/props", keys=("chat_template",)),
    # One slot's context. Slots may share one cache, so multiplying by them would overstate it.
    kv_capacity=Reading(path="/props", keys=("default_generation_settings", "n_ctx")),
    slots=Reading(path="/props", keys=("total_slots",)),
    settings=SETTINGS,
    controls=CONTROLS,
    deploying=DEPLOYING,
    defect_table=Path(__file__).with_name("defects.yaml"),
    starter=Starter(parrot="alone"),
    pins=Pins(image=r"llama\.cpp"),
    launch=Launch(
        program="llama-server",
        conda_package="llama.cpp",
        image=Image(
            cpu="ghcr.io/ggml-org/llama.cpp:server{tag}",
            gpu="ghcr.io/ggml-org/llama.cpp:server-cuda{tag}",
            tag="-b{release}",
            latest_tag="",
        ),
        example=("llama-server", "--model", "{model}", "--jinja"),
        path_flag="--model",
        hub_flag="--hf-repo",
        options={
            "model_name": "--alias",
            "chat_template": "--chat-template-file",
            "context_length": "--ctx-size",
            "thread_binding": "--cpu-range",
            "threads": "--threads",
            "api_key": "LLAMA_API_KEY",
        },
        flags={"--jinja": None, "--metrics": None},
        cpu_flags={"--gpu-layers": "0"},
        cpu_context=4096,
        gguf=True,
        # For four slots. Each is capped at the parrot's own context.
        parrot_context=16384,
        slots_flag="--parallel",
        limits=(
            Limit(
                name="--ctx-size",
                pattern="exceeds the available context size",
                advice="Raise `context_length`.",
            ),
        ),
        aliases={
            "-a": "--alias",
            "-b": "--batch-size",
            "-c": "--ctx-size",
            "-ctk": "--cache-type-k",
            "-ctv": "--cache-type-v",
            "-lv": "--verbosity",
            "-np": "--parallel",
            "-ub": "--ubatch-size",
            "-t": "--threads",
            "-Cr": "--cpu-range",
            "-ngl": "--gpu-layers",
            "--n-gpu-layers": "--gpu-layers",
        },
        cannot_run=r"invalid argument: .*|error while handling argument .*",
        memory_gib=0.5,
    ),
)

"""llama.cpp's server."""

from pathlib import Path
from typing import Any

from servegate._engines.arithmetic import Arithmetic, Precision
from servegate._engines.launch import Image, Launch, Limit
from servegate._engines.parsers import Parser, Parsers
from servegate._engines.profile import (
    Engine,
    EngineSetting,
    Generating,
    Growth,
    Pins,
    Reading,
    Sampler,
    Signature,
    Starter,
    Tokenize,
)
from servegate._records.request import Dialect

# It never preempts: with a full KV cache it fails requests. Few slots make them queue instead.
_SETTINGS = (
    EngineSetting(
        name="no_prefix_cache",
        flags={"--no-cache-prompt": None},
        proof=Growth(counter="llamacpp:prompt_tokens_total", traffic="twice", at_least=1200),
    ),
    EngineSetting(
        name="small_chunks",
        flags={"--batch-size": "64", "--ubatch-size": "32"},
        proof=Growth(counter="llamacpp:n_decode_total", traffic="prompt", at_least=9),
    ),
    EngineSetting(name="two_slots", flags={"--parallel": "2"}, proof=r"\bn_slots = 2\b"),
    EngineSetting(
        name="speculation",
        flags={
            "--spec-type": "ngram-simple",
            "--spec-ngram-simple-size-n": "3",
            "--spec-ngram-simple-size-m": "6",
        },
        # Without drafts, each of the 48 tokens takes a step.
        proof=Growth(counter="llamacpp:n_decode_total", traffic="refrain", at_most=46),
    ),
    EngineSetting(
        name="q8_kv_cache",
        # Only this level of the log names the cache's types.
        flags={"--cache-type-k": "q8_0", "--cache-type-v": "q8_0", "--verbosity": "4"},
        proof=r"K \(q8_0\).*V \(q8_0\)",
    ),
)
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
    signatures=(
        Signature(path="/v1/models", pattern=r'"owned_by":\s*"llamacpp"'),
        Signature(path="/metrics", pattern=r"(?m)^llamacpp:"),
    ),
    version=Reading(path="/props", keys=("build_info",)),
    chat_template=Reading(path="/props", keys=("chat_template",)),
    # One slot's context. Slots may share one cache, so multiplying by them would overstate it.
    kv_capacity=Reading(path="/props", keys=("default_generation_settings", "n_ctx")),
    slots=Reading(path="/props", keys=("total_slots",)),
    settings=_SETTINGS,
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
        memory_gib=0.5,
    ),
)

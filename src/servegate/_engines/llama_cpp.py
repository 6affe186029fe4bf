"""llama.cpp's server."""

from servegate._engines.profile import (
    Engine,
    EngineSetting,
    Growth,
    Image,
    Launch,
    Limit,
    Reading,
    Sampler,
    Signature,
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

LLAMA_CPP = Engine(
    name="llama.cpp",
    sampler=Sampler(
        additions={"top_k": "top_k", "min_p": "min_p", "repetition_penalty": "repeat_penalty"}
    ),
    dialect=Dialect(video_block="input_video"),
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
    # One slot's context. Slots may share one cache, so multiplying by them would overstate it.
    kv_capacity=Reading(path="/props", keys=("default_generation_settings", "n_ctx")),
    slots=Reading(path="/props", keys=("total_slots",)),
    settings=_SETTINGS,
    launch=Launch(
        program="llama-server",
        conda_package="llama.cpp",
        image=Image(
            cpu="ghcr.io/ggml-org/llama.cpp:server{tag}",
            gpu="ghcr.io/ggml-org/llama.cpp:server-cuda{tag}",
            tag="-b{release}",
            latest_tag="",
        ),
        path_flag="--model",
        hub_flag="--hf-repo",
        settings={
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
                setting="--ctx-size",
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

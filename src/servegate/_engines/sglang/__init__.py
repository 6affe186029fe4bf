"""SGLang."""

from pathlib import Path

from servegate._engines.arithmetic import Precision
from servegate._engines.launch import (
    Checkout,
    Forking,
    Image,
    Launch,
    Limit,
    Package,
    WithoutKernels,
)
from servegate._engines.media import MediaHandling
from servegate._engines.parsers import Parser, Parsers
from servegate._engines.profile import Engine, Generating, Pins, Reading, Sampler, Tokenize
from servegate._engines.settings import Signature
from servegate._engines.sglang.deploying import DEPLOYING
from servegate._engines.sglang.settings import CONTROLS, OPTION_SOURCES, SETTINGS

_MODULE = ("-m", "sglang.launch_server", "--model-path")
_WITHOUT_KERNELS = WithoutKernels(
    stand_ins=Path(__file__).with_name("stand_ins"),
    stood_in="kernels, all of them",
    errors="StandInError|'_OpNamespace' 'sgl_kernel' object has no attribute",
    left_out=(
        "cuda-python", "flash-attn-4", "flashinfer-cubin", "flashinfer-python", "humming-kernels",
        "nvidia-cutlass-dsl", "nvidia-mathdx", "nvshmem4py-cu13", "quack-kernels", "sgl-deep-ep",
        "sgl-deep-gemm", "sgl-fa3", "sgl-flash-mla", "sgl-kernel", "sglang-kernel", "tilelang",
        "torch-memory-saver",
        # It needs the system's FFmpeg. SGLang then decodes with other libraries.
        "torchcodec",
        # Each renders the prompts of one family of large models, and many indexes lack them.
        "sgl-deepseek-recipe", "tml-renderers",
    ),
    env={
        "SGLANG_HOST_IP": "127.0.0.1",
        "GLOO_SOCKET_IFNAME": "lo",
        "TORCH_COMPILE_DISABLE": "1",
        # With either, each stop waits five seconds for a GPU to settle.
        "SGLANG_CUDA_COREDUMP_BEFORE_CRASH": "0",
        "SGLANG_PYSPY_DUMP_BEFORE_CRASH": "0",
    },
    flags={
        "--attention-backend": "torch_native",
        "--dtype": "float32",
        "--disable-overlap-schedule": None,
        # Its scheduler would otherwise take a whole core while it waits.
        "--sleep-on-idle": None,
    },
)  # fmt: skip
SGLANG = Engine(
    name="sglang",
    sampler=Sampler(
        additions={name: name for name in ("top_k", "min_p", "min_tokens", "repetition_penalty")},
        formats_completions=True,
    ),
    parsers=Parsers(
        tool=Parser(
            flag="--tool-call-parser", advice="start SGLang with `--tool-call-parser {name}`"
        ),
        reasoning=Parser(
            flag="--reasoning-parser",
            # While thinking is on, its parsers take an answer with no tags for reasoning.
            after={"--default-chat-template-kwargs": '{"enable_thinking":false}'},
            advice="start SGLang with `--reasoning-parser {name}`",
        ),
        template_variables="chat_template_kwargs",
        thinking_on={"messages": {"thinking": {"type": "adaptive"}}},
        lacks=r"-parser: invalid choice: .*\(choose from (?P<known>.*)\)"
        r"|requires the `[\w-]+` package",
        tokenizers={"harmony": {"--json-model-override-args": '{"model_type":"gpt_oss"}'}},
    ),
    precision=Precision(
        dtype_flag="--dtype",
        coarsening_flags=("--quantization", "--kv-cache-dtype"),
        cache_type_flags=("--kv-cache-dtype",),
    ),
    # Video takes torchcodec, and that the system's FFmpeg.
    media=MediaHandling(
        parrots={"image": {}, "audio": {}, "transcription": {}}, resizes_as_model=True
    ),
    generating=Generating(
        requests=(2400, 4000),
        metrics=r"sglang[:_]((prompt|generation|cached)_tokens|num_requests)_total",
        clocks=r"(.*/)?meta_info/\w+$",
    ),
    tokenize=Tokenize(path="/tokenize", field="prompt"),
    counters={
        "prompt_tokens": "sglang:prompt_tokens_total",
        "output_tokens": "sglang:generation_tokens_total",
        "prefix_cache_hits": "sglang:cached_tokens_total",
        "preemptions": "sglang:num_retracted_requests_total",
        "running": "sglang:num_running_reqs",
    },
    cache_report_flag="--enable-cache-report",
    metric_prefixes=("sglang:", "sglang_"),
    late_metrics=("sglang:process_cpu_seconds_total",),
    metrics_flag="--enable-metrics",
    warming_page="/health",
    signatures=(
        Signature(path="/v1/models", pattern=r'"owned_by":\s*"sglang"'),
        Signature(path="/metrics", pattern=r"(?m)^sglang[:_]"),
    ),
    # This page also holds the launch arguments, keys among them, so only one field is ever read.
    version=Reading(path="/server_info", keys=("version",)),
    kv_capacity=Reading(path="/server_info", keys=("max_total_num_tokens",)),
    settings=SETTINGS,
    controls=CONTROLS,
    deploying=DEPLOYING,
    defect_table=Path(__file__).with_name("defects.yaml"),
    pins=Pins(image="sglang", package="sglang"),
    plugin_package="sglang",
    launch=Launch(
        default_release="1.0.1",
        package=Package(
            name="sglang",
            python_args=_MODULE,
            without_kernels=_WITHOUT_KERNELS,
            checkout=Checkout(
                folder="python/sglang",
                landmark="python/sglang/launch_server.py",
                built=("_version",),
                parsers=("srt/function_call", "srt/parser"),
                options=OPTION_SOURCES,
            ),
            forking=Forking(
                # It chooses that library's mode by a variable, and only then imports it.
                late=("prometheus_client",),
                # From a library for collectives on GPUs.
                idle=("anon_inode:[eventfd]",),
            ),
        ),
        image=Image(
            cpu="docker.io/lmsysorg/sglang:{tag}-xeon",
            gpu="docker.io/lmsysorg/sglang:{tag}",
            tag="v{release}",
            preferred=True,
            command=("python3", *_MODULE),
        ),
        options={
            "model_name": "--served-model-name",
            "revision": "--revision",
            "chat_template": "--chat-template",
            "context_length": "--context-length",
            "thread_binding": "SGLANG_CPU_OMP_THREADS_BIND",
            "gpu_count": "--tp-size",
        },
        flags={"--enable-metrics": None, "--enable-cache-report": None},
        # Left to itself, it sizes the KV cache by the memory that happens to be free.
        cpu_flags={"--device": "cpu", "--max-total-tokens": "8192"},
        cpu_env={"SGLANG_USE_CPU_ENGINE": "1"},
        limits=(
            Limit(
                name="--max-total-tokens",
                pattern="exceeds the maximum allowed length",
                advice="Raise it in `args`.",
            ),
        ),
        aliases={"--tp": "--tp-size", "--tensor-parallel-size": "--tp-size"},
        cannot_run=r"unrecognized arguments: .*|invalid choice: .*|StandInError: .*"
        r"|'_OpNamespace' 'sgl_kernel' .*|Expected a cuda device.*|Found no NVIDIA driver"
        r"|(?:NotImplemented|Value)Error: .*(?:not (?:yet )?support|only support|[Uu]nsupported).*",
        memory_gib=4.0,
        x86_features=("amx_tile",),
    ),
)

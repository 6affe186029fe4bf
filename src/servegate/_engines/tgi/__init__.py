"""Text Generation Inference."""

from servegate._engines.launch import Image, Launch
from servegate._engines.profile import Engine, Pins, Reading, Starter, Tokenize
from servegate._engines.settings import Signature
from servegate._records.request import Dialect

TGI = Engine(
    name="tgi",
    dialect=Dialect(ignore_eos=False, video_block=None),
    tokenize=Tokenize(path="/tokenize", field="inputs"),
    counters={
        "prompt_tokens": "tgi_request_input_length_sum",
        "output_tokens": "tgi_request_generated_tokens_sum",
        "running": "tgi_batch_current_size",
    },
    signatures=(
        Signature(path="/metrics", pattern=r"(?m)^tgi_"),
        Signature(path="/info", pattern=r'"router":\s*"text-generation-router'),
    ),
    version=Reading(path="/info", keys=("version",)),
    starter=Starter(parrot="never", needs_gpu_runner=True),
    pins=Pins(image="text-generation-inference"),
    # It has no `kv_capacity`: `tgi_batch_max_total_tokens` is described, and never exported.
    launch=Launch(
        default_release="3.3.7",
        program="text-generation-launcher",
        image=Image(
            cpu="ghcr.io/huggingface/text-generation-inference:{tag}-intel-cpu",
            gpu="ghcr.io/huggingface/text-generation-inference:{tag}",
            preferred=True,
            hub_cache="/data/hub",
        ),
        path_flag="--model-id",
        hub_flag="--model-id",
        host_flag="--hostname",
        options={
            "revision": "--revision",
            "context_length": "--max-total-tokens",
            "gpu_count": "--num-shard",
            "api_key": "API_KEY",
        },
        flags={"--usage-stats": "off"},
        aliases={"-p": "--port"},
        memory_gib=4.0,
    ),
)

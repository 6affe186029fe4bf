"""vLLM's named settings."""

from servegate._engines.settings import (
    Companion,
    Control,
    Controls,
    EngineSetting,
    Growth,
    ParrotForm,
    Signature,
)

_DRAFTED = "vllm:spec_decode_num_draft_tokens_total"
_SOME_DRAFTED = Growth(counter=_DRAFTED, traffic="refrain", at_least=1)
# It adds the routes that empty caches, pause the engine and reload weights.
_DEV_MODE = {"VLLM_SERVER_DEV_MODE": "1"}


def _draft(name: Companion) -> EngineSetting:
    config = f'{{"method":"draft_model","model":"{{{name}}}","num_speculative_tokens":3}}'
    return EngineSetting(
        name=name,
        flags={"--speculative-config": config},
        files=(name,),
        features=("speculation",),
        proof=_SOME_DRAFTED,
    )


def _grammar(backend: str) -> EngineSetting:
    return EngineSetting(
        name=backend,
        flags={"--structured-outputs-config": f'{{"backend":"{backend}"}}'},
        proof=rf"StructuredOutputsConfig\(backend='{backend}'",
    )


SETTINGS = (
    EngineSetting(name="shutdown", features=("shutdown",), proof=None, crossed=False),
    EngineSetting(
        name="tensor_parallel",
        flags={"--tensor-parallel-size": "2"},
        parrot=ParrotForm(heads=2),
        proof=r"Worker_TP1\b",
    ),
    EngineSetting(
        name="pipeline_parallel",
        flags={"--pipeline-parallel-size": "2"},
        parrot=ParrotForm(layers=2),
        proof=r"Worker_PP1\w*",
    ),
    EngineSetting(
        name="data_parallel",
        flags={"--data-parallel-size": "2", "--data-parallel-address": "127.0.0.1"},
        # It wants a NUMA node for each worker, and takes the same one several times.
        env={"CPU_VISIBLE_MEMORY_NODES": ",".join("0" * 8)},
        features=("data_parallel",),
        proof=Signature(path="/metrics", pattern=r'engine="1"'),
    ),
    EngineSetting(
        name="no_prefix_cache",
        flags={"--no-enable-prefix-caching": None},
        proof=Growth(counter="vllm:prefix_cache_queries_total", traffic="twice", at_most=0),
    ),
    EngineSetting(
        name="small_chunks",
        # It refuses more sequences than tokens in a step.
        flags={"--max-num-batched-tokens": "64", "--max-num-seqs": "16"},
        # Its counters leave out the steps that give no token.
        proof=r"Chunked prefill is enabled with max_num_batched_tokens=64\b",
    ),
    EngineSetting(
        name="small_kv_cache",
        # Just room for one request of the whole context.
        flags={"--block-size": "32", "--num-gpu-blocks-override": "68", "--max-model-len": "2048"},
        proof=Growth(counter="vllm:num_preemptions_total", traffic="crowd", at_least=1),
    ),
    EngineSetting(
        name="speculation",
        flags={
            "--speculative-config": (
                '{"method":"ngram","num_speculative_tokens":3,"prompt_lookup_max":4}'
            )
        },
        features=("speculation",),
        proof=_SOME_DRAFTED,
    ),
    _draft("draft"),
    _draft("wrong_draft"),
    EngineSetting(
        name="lora",
        flags={
            "--enable-lora": None,
            # Fewer than the checks use at once, so that adapters are swapped.
            "--max-loras": "2",
            "--max-lora-rank": "8",
            "--lora-modules": "green={adapters}/green",
        },
        env={"VLLM_ALLOW_RUNTIME_LORA_UPDATING": "1"},
        files=("adapters",),
        features=("lora",),
        proof=Signature(path="/v1/models", pattern=r'"id":\s*"green"'),
    ),
    EngineSetting(name="sliding_window", parrot=ParrotForm(attention="sliding"), proof=None),
    EngineSetting(
        name="hybrid",
        flags={"--enable-prefix-caching": None},
        parrot=ParrotForm(attention="hybrid"),
        proof=Growth(counter="vllm:prefix_cache_hits_total", traffic="twice", at_least=1),
    ),
    *map(_grammar, ("xgrammar", "guidance", "outlines")),
    EngineSetting(name="bfloat16", flags={"--dtype": "bfloat16"}, proof=r"dtype=torch\.bfloat16"),
    EngineSetting(
        name="rust_frontend",
        env={"VLLM_USE_RUST_FRONTEND": "1"},
        proof=r"(?i)launching rust frontend",
        since="0.33",
        signature=Signature(path="/version", pattern="rust_frontend_version"),
    ),
    EngineSetting(
        name="more_routes",
        flags=dict.fromkeys(
            (
                *("--enable-tokenizer-info-endpoint", "--enable-server-load-tracking"),
                *("--enable-request-id-headers", "--trust-request-chat-template"),
                *("--enable-log-requests", "--enable-log-outputs", "--enable-prompt-embeds"),
            )
        ),
        env={"VLLM_ENABLE_RESPONSES_API_STORE": "1"},
        proof=Signature(path="/tokenizer_info", pattern="tokenizer_class"),
    ),
    EngineSetting(
        name="drain",
        flags={"--shutdown-timeout": "60"},
        features=("shutdown", "drain"),
        proof=None,
        crossed=False,
    ),
    EngineSetting(
        name="kv_connector",
        flags={
            "--kv-transfer-config": '{"kv_connector":"ExampleConnector","kv_role":"kv_both",'
            '"kv_connector_extra_config":{"shared_storage_path":"{scratch}"}}'
        },
        env=_DEV_MODE,
        files=("scratch",),
        features=("kv_connector",),
        proof=None,
    ),
    EngineSetting(
        name="sleep_and_reload",
        env=_DEV_MODE,
        files=("other_weights",),
        features=("sleep", "reload"),
        proof=Signature(path="/is_sleeping", pattern="is_sleeping"),
        crossed=False,
    ),
    EngineSetting(name="embedding", modality="embedding", proof=None),
    EngineSetting(
        name="mean_pooling",
        flags={"--pooler-config": '{"pooling_type":"MEAN"}'},
        modality="embedding",
        proof=None,
    ),
    EngineSetting(name="classification", modality="classification", proof=None),
    EngineSetting(name="rerank", modality="rerank", proof=None),
)

CONTROLS = Controls(
    adapters_at_start=("green",),
    load_adapter=Control("/v1/load_lora_adapter", {"lora_name": "{name}", "lora_path": "{path}"}),
    unload_adapter=Control("/v1/unload_lora_adapter", {"lora_name": "{name}"}),
    empty_cache=Control("/reset_prefix_cache"),
    sleeps={
        **{f"level_{n}": (Control(f"/sleep?level={n}"), Control("/wake_up")) for n in (0, 1)},
        "pause": (Control("/pause?mode=keep"), Control("/resume")),
    },
    reload_weights=Control(
        "/collective_rpc", {"method": "reload_weights", "kwargs": {"weights_path": "{path}"}}
    ),
    rank_header="X-data-parallel-rank",
    drafted=_DRAFTED,
    accepted="vllm:spec_decode_num_accepted_tokens_total",
    connector_hits="vllm:external_prefix_cache_hits_total",
    pooling={
        "embedding": {"--runner": "pooling", "--convert": "embed"},
        "classification": {"--runner": "pooling"},
        "rerank": {"--runner": "pooling"},
    },
)

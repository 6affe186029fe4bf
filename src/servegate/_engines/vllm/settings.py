"""vLLM's named settings."""

from servegate._engines.launch import OptionSources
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
# It adds routes: those that empty caches, pause the engine, reload weights, and take tokens.
_DEV_MODE = {"VLLM_SERVER_DEV_MODE": "1"}


def _draft(name: Companion) -> EngineSetting:
    config = f'{{"method":"draft_model","model":"{{{name}}}","num_speculative_tokens":3}}'
    return EngineSetting(
        name=name,
        code=r"standalone|draft_model|rejection_sampler" if name == "wrong_draft" else None,
        flags={"--speculative-config": config},
        files=(name,),
        features=("speculation",),
        proof=_SOME_DRAFTED,
    )


def _grammar(backend: str) -> EngineSetting:
    return EngineSetting(
        name=backend,
        code=f"backend_{backend}",
        owns_code=backend != "xgrammar",
        flags={"--structured-outputs-config": f'{{"backend":"{backend}"}}'},
        proof=rf"StructuredOutputsConfig\(backend='{backend}'",
    )


SETTINGS = (
    EngineSetting(
        name="shutdown",
        code=r"launcher",
        mentions=r"shutdown|SIGTERM",
        features=("shutdown",),
        proof=None,
        crossed=False,
    ),
    EngineSetting(
        name="tensor_parallel",
        code=r"/distributed/(?!kv_)|/executor/|layers/(linear|vocab_parallel)",
        mentions=r"tensor_parallel|\btp_(size|rank)",
        flags={"--tensor-parallel-size": "2"},
        parrot=ParrotForm(heads=2),
        proof=r"Worker_TP1\b",
    ),
    EngineSetting(
        name="pipeline_parallel",
        code=r"pp_utils",
        mentions=r"pipeline_parallel|\bpp_\w+|batch_queue",
        flags={"--pipeline-parallel-size": "2"},
        parrot=ParrotForm(layers=2),
        proof=r"Worker_PP1\w*",
    ),
    EngineSetting(
        name="data_parallel",
        code=r"coordinator|dp_utils",
        mentions=r"data_parallel\w*|\bdp_\w+",
        flags={"--data-parallel-size": "2", "--data-parallel-address": "127.0.0.1"},
        # It wants a NUMA node for each worker, and takes the same one several times.
        env={"CPU_VISIBLE_MEMORY_NODES": ",".join("0" * 8)},
        features=("data_parallel",),
        proof=Signature(path="/metrics", pattern=r'engine="1"'),
    ),
    EngineSetting(
        name="no_prefix_cache",
        mentions=r"enable_(prefix_)?caching",
        flags={"--no-enable-prefix-caching": None},
        proof=Growth(counter="vllm:prefix_cache_queries_total", traffic="twice", at_most=0),
    ),
    EngineSetting(
        name="small_chunks",
        code=r"/core/sched/",
        mentions=r"chunked_prefill|token_budget",
        # It refuses more sequences than tokens in a step.
        flags={"--max-num-batched-tokens": "64", "--max-num-seqs": "16"},
        # Its counters leave out the steps that give no token.
        proof=r"Chunked prefill is enabled with max_num_batched_tokens=64\b",
    ),
    EngineSetting(
        name="small_kv_cache",
        code=r"/v1/core/",
        mentions=r"preempt\w*|resumed",
        # Just room for one request of the whole context.
        flags={"--block-size": "32", "--num-gpu-blocks-override": "68", "--max-model-len": "2048"},
        proof=Growth(counter="vllm:num_preemptions_total", traffic="crowd", at_least=1),
    ),
    EngineSetting(
        name="speculation",
        code=r"spec_decode/(?!standalone)|rejection_sampler",
        mentions=r"spec_(token|decod)\w*|speculat\w+|ngram",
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
        code=r"(?<![a-z])lora",
        mentions=r"(?i)(?<![a-z])lora\w*",
        owns_code=True,
        flags={
            "--enable-lora": None,
            # Fewer than the checks use at once, so that adapters are swapped.
            "--max-loras": "2",
            "--max-lora-rank": "8",
            "--lora-modules": "green={adapters}/green",
            # Each data-parallel rank would get one, and several load no adapter at run time.
            "--api-server-count": "1",
        },
        env={"VLLM_ALLOW_RUNTIME_LORA_UPDATING": "1"},
        files=("adapters",),
        features=("lora",),
        proof=Signature(path="/v1/models", pattern=r'"id":\s*"green"'),
    ),
    EngineSetting(
        name="sliding_window",
        code=r"kv_cache_(coordinator|manager)",
        mentions=r"(?i)sliding_?window",
        parrot=ParrotForm(attention="sliding"),
        proof=None,
    ),
    EngineSetting(
        name="hybrid",
        code=r"mamba|single_type_kv",
        mentions=r"(?i)mamba|hybrid",
        flags={"--enable-prefix-caching": None},
        parrot=ParrotForm(attention="hybrid"),
        proof=Growth(counter="vllm:prefix_cache_hits_total", traffic="twice", at_least=1),
    ),
    EngineSetting(
        name="decisions",
        code=r"decisions/|label_reads",
        owns_code=True,
        parrot=ParrotForm(attention="normed"),
        proof=r"Qwen3ForCausalLM(?![\s\S]*Decisions endpoints disabled)",
        since="0.33",
        crossed=False,
    ),
    *map(_grammar, ("xgrammar", "guidance", "outlines")),
    EngineSetting(name="bfloat16", flags={"--dtype": "bfloat16"}, proof=r"dtype=torch\.bfloat16"),
    EngineSetting(
        name="rust_frontend",
        of_the_api=True,
        env={"VLLM_USE_RUST_FRONTEND": "1"},
        proof=r"(?i)launching rust frontend",
        since="0.33",
        signature=Signature(path="/version", pattern="rust_frontend_version"),
    ),
    EngineSetting(
        name="drain",
        flags={"--shutdown-timeout": "60"},
        features=("shutdown", "drain"),
        proof=None,
        crossed=False,
    ),
    EngineSetting(
        name="more_routes",
        of_the_api=True,
        code=r"scale_out|derender|embed_utils",
        owns_code=True,
        mentions=r"enable_store|response_store|prompt_embeds|GenerateRequest|(?i:derender)",
        flags=dict.fromkeys(
            (
                *("--enable-tokenizer-info-endpoint", "--enable-server-load-tracking"),
                *("--enable-request-id-headers", "--trust-request-chat-template"),
                *("--enable-log-requests", "--enable-log-outputs", "--enable-prompt-embeds"),
                "--enable-scale-out",
            )
        ),
        env={"VLLM_ENABLE_RESPONSES_API_STORE": "1", **_DEV_MODE},
        proof=Signature(path="/tokenizer_info", pattern="tokenizer_class"),
    ),
    EngineSetting(
        name="kv_connector",
        code=r"kv_(connector|transfer)",
        mentions=r"connector(?=[._])",
        flags={
            "--kv-transfer-config": '{"kv_connector":"ExampleConnector","kv_role":"kv_both",'
            '"kv_connector_extra_config":{"shared_storage_path":"{scratch}"}}',
            # This connector stores a prompt in one step, and cannot load one that took several.
            "--no-enable-chunked-prefill": None,
        },
        env=_DEV_MODE,
        files=("scratch",),
        features=("kv_connector",),
        proof=None,
    ),
    EngineSetting(
        name="sleep_and_reload",
        code=r"serve/(dev|sleep|rlhf)/",
        mentions=r"wake_up|is_sleeping|reload_weights|reset_prefix_cache|\bpause",
        env=_DEV_MODE,
        files=("other_weights",),
        features=("sleep", "reload"),
        proof=Signature(path="/is_sleeping", pattern="is_sleeping"),
        crossed=False,
    ),
    EngineSetting(
        name="embedding",
        code=r"pooling/(?!classify|scoring)|/pool(er)?/|pooling_(params|runner)",
        mentions=r"(?i)pooling|truncation_side",
        owns_code=True,
        modality="embedding",
        proof=None,
    ),
    EngineSetting(
        name="mean_pooling",
        code=r"pooler/",
        mentions=r"(?i)\bmean_?pool",
        owns_code=True,
        flags={"--pooler-config": '{"pooling_type":"MEAN"}'},
        modality="embedding",
        proof=None,
    ),
    EngineSetting(
        name="classification",
        code=r"pooling/classify",
        mentions=r"classif\w+",
        owns_code=True,
        modality="classification",
        proof=None,
    ),
    EngineSetting(
        name="rerank",
        code=r"pooling/scor",
        mentions=r"rerank|cross_encod",
        owns_code=True,
        modality="rerank",
        proof=None,
    ),
    EngineSetting(
        name="image",
        code=r"/multimodal/(?!.*audio)|/mm/|qwen3_vl|encoder_cache",
        mentions=r"(?i)(?<![a-z])mm_\w+|multi_?modal|image|video|(?<![a-z])media",
        owns_code=True,
        modality="image",
        proof=None,
    ),
    EngineSetting(
        name="audio",
        code=r"/multimodal/.*audio|qwen2_audio",
        mentions=r"(?i)audio",
        owns_code=True,
        modality="audio",
        proof=None,
    ),
    EngineSetting(
        name="transcription",
        code=r"speech_to_text|whisper",
        mentions=r"(?i)transcri\w+|encoder_decoder|cross_attention",
        owns_code=True,
        modality="transcription",
        proof=None,
    ),
)

OPTION_SOURCES = OptionSources(
    flags={
        "entrypoints/*/cli_args.py": "--{flag}",
        **{
            f"config/{name}.py": "--{flag}"
            for name in ("model", "cache", "scheduler", "multimodal", "lora", "observability")
        },
        "config/pooler.py": "--pooler-config.{name}",
        "config/structured_outputs.py": "--structured-outputs-config.{name}",
    },
    listed_in="engine/arg_utils.py",
    whole=("entrypoints/*/cli_args.py",),
    variables="envs.py",
    never=r".*(remote|ssl|host|port|uds|path|dir|url|domain|redirect|plugin|server|offline|trace)"
    r"(?![a-z]).*|.*(eager|cuda|gpu|rocm|xpu|tpu|nccl|triton|aiter|moe|fp[48]|offload|sleep).*"
    r"|.*(dtype|backend|format|impl|worker|multiproc|timeout|usage_stats|tokenizer|_only).*"
    r"|runner|convert|task|seed|block_size|max_model_len|enable_lora|enable_auto_tool_choice",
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

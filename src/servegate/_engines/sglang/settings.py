"""SGLang's named settings."""

from typing import Any

from servegate._engines.launch import OptionSources
from servegate._engines.settings import (
    Control,
    Controls,
    EngineSetting,
    Growth,
    ParrotForm,
    Signature,
)

# It guards nothing: the server is on loopback, and lives for one run.
_ADMIN = "servegate-loopback"
SETTINGS = (
    EngineSetting(
        name="no_prefix_cache",
        code=r"chunk_cache",
        flags={"--disable-radix-cache": None},
        proof=Growth(counter="sglang:cached_tokens_total", traffic="twice", at_most=0),
    ),
    EngineSetting(
        name="small_chunks",
        code=r"schedule_policy",
        mentions=r"chunked_\w+",
        flags={"--chunked-prefill-size": "128"},
        proof=r"chunked_prefill_size=128\b",
    ),
    EngineSetting(
        name="small_kv_cache",
        code=r"mem_cache/",
        mentions=r"retract\w*",
        flags={"--max-total-tokens": "2176", "--context-length": "2048"},
        # It admits only what will fit, so its own switch for tests makes it take requests back.
        env={"SGLANG_TEST_RETRACT": "1", "SGLANG_TEST_RETRACT_INTERVAL": "23"},
        proof=Growth(counter="sglang:num_retracted_requests_total", traffic="crowd", at_least=1),
    ),
    EngineSetting(name="shutdown", features=("shutdown", "drain"), proof=None, crossed=False),
    EngineSetting(
        name="tensor_parallel",
        flags={"--tp-size": "2"},
        env={"SGLANG_CPU_OMP_THREADS_BIND": "0|0"},
        parrot=ParrotForm(heads=2),
        proof=r" TP1\b",
    ),
    EngineSetting(
        name="speculation",
        flags={"--speculative-algorithm": "NGRAM", "--speculative-num-draft-tokens": "4"},
        features=("speculation",),
        proof=r"accept len: \S+",
    ),
    EngineSetting(
        name="lora",
        code=r"(?<![a-z])lora",
        mentions=r"(?i)(?<![a-z])lora\w*",
        owns_code=True,
        flags={
            "--lora-paths": "green={adapters}/green",
            "--admin-api-key": _ADMIN,
            "--lora-backend": "torch_native",
            "--lora-target-modules": "all",
            "--max-lora-rank": "8",
            "--max-loras-per-batch": "3",
        },
        files=("adapters",),
        features=("lora",),
        proof=Signature(path="/v1/models", pattern=r'"id":\s*"green"'),
    ),
    *(
        EngineSetting(
            name=name,
            code=f"constrained/{backend}",
            owns_code=True,
            flags={"--grammar-backend": backend},
            proof=rf"grammar_backend'?[=:] ?'{backend}'",
        )
        for name, backend in (("guidance", "llguidance"), ("outlines", "outlines"))
    ),
    EngineSetting(
        name="sleep_and_reload",
        mentions=r"update_weights|pause_generation|flush_cache",
        flags={"--admin-api-key": _ADMIN},
        files=("other_weights",),
        features=("sleep", "reload"),
        proof=None,
        crossed=False,
    ),
    EngineSetting(
        name="embedding",
        code=r"serving_embedding|pooler",
        mentions=r"Embedding\w+",
        owns_code=True,
        modality="embedding",
        proof=None,
    ),
)

_FIELDS = [
    f"srt/arg_groups/fields/{name}.py" for name in ("serving", "schedule", "memory", "lora", "mm")
]
OPTION_SOURCES = OptionSources(
    flags=dict.fromkeys(_FIELDS, "--{flag}"),
    whole=(*_FIELDS,),
    never=r"_.*|.*(ssl|hosts?|port|path|dir|url|files?|grpc|http2?|server|checkpoint)(?![a-z]).*"
    r"|.*(hicache|hierarchical|hisparse|engram|lmcache|flexkv|linker|unified|mamba|global).*"
    r"|.*(backend|format|worker|timeout|tokenizer_|transport|fraction|parser|_only|_dp_).*"
    r"|max_total_tokens|enable_lora|disable_multimodal",
)


def _after_the_model(model: str, name: str, place: int) -> dict[str, Any]:
    return {"model": f"{model}:{name}"}


CONTROLS = Controls(
    adapter=_after_the_model,
    adapters_at_start=("green",),
    admin_key=_ADMIN,
    load_adapter=Control("/load_lora_adapter", {"lora_name": "{name}", "lora_path": "{path}"}),
    unload_adapter=Control("/unload_lora_adapter", {"lora_name": "{name}"}),
    loads_on_demand=True,
    empty_cache=Control("/flush_cache"),
    sleeps={"pause": (Control("/pause_generation"), Control("/continue_generation"))},
    reload_weights=Control("/update_weights_from_disk", {"model_path": "{path}"}),
    pooling={"embedding": {"--is-embedding": None}},
    pooling_routes=("embedding",),
)

"""SGLang's named settings."""

from servegate._engines.settings import (
    Control,
    Controls,
    EngineSetting,
    Growth,
    ParrotForm,
    Signature,
)

SETTINGS = (
    EngineSetting(
        name="no_prefix_cache",
        flags={"--disable-radix-cache": None},
        proof=Growth(counter="sglang:cached_tokens_total", traffic="twice", at_most=0),
    ),
    EngineSetting(
        name="small_chunks",
        flags={"--chunked-prefill-size": "128"},
        proof=r"chunked_prefill_size=128\b",
    ),
    EngineSetting(
        name="small_kv_cache",
        # By default it admits so few requests that it seldom has to take one back.
        flags={
            "--max-total-tokens": "2176",
            "--context-length": "2048",
            "--schedule-conservativeness": "0.1",
        },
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
        flags={
            "--lora-paths": "green={adapters}/green",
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
            flags={"--grammar-backend": backend},
            proof=rf"grammar_backend'?[=:] ?'{backend}'",
        )
        for name, backend in (("guidance", "llguidance"), ("outlines", "outlines"))
    ),
    EngineSetting(
        name="sleep_and_reload",
        files=("other_weights",),
        features=("sleep", "reload"),
        proof=None,
        crossed=False,
    ),
    EngineSetting(name="embedding", modality="embedding", proof=None),
)
CONTROLS = Controls(
    adapter=lambda model, name, place: {"model": f"{model}:{name}"},
    adapters_at_start=("green",),
    load_adapter=Control("/load_lora_adapter", {"lora_name": "{name}", "lora_path": "{path}"}),
    unload_adapter=Control("/unload_lora_adapter", {"lora_name": "{name}"}),
    empty_cache=Control("/flush_cache"),
    sleeps={"pause": (Control("/pause_generation"), Control("/continue_generation"))},
    reload_weights=Control("/update_weights_from_disk", {"model_path": "{path}"}),
    pooling={"embedding": {"--is-embedding": None}},
    pooling_routes=("embedding",),
)

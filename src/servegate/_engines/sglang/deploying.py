"""What becomes of the flags and variables of a deployment of SGLang."""

from servegate._engines.deploying import (
    Deploying,
    FlagRule,
    chosen_by_us,
    of_gpus,
    of_other_services,
    of_the_model,
)

DEPLOYING = Deploying(
    command=r"\bsglang\.launch_server|\bsglang serve",
    variables=r"SGLANG_(?!(VERSION|IMAGE|TAG|MODEL|ARGS)$)\w+",
    config_flag="--config",
    rules=(
        FlagRule("--tp-size 1", "tested"),
        FlagRule("--enable-lora", "tested", setting="lora"),
        FlagRule(r"--\S*lora\S*", "adapted", "the parrot has adapters of its own", "lora"),
        FlagRule("--is-embedding", "tested", setting="embedding"),
        FlagRule("--dtype", "adapted", "the parrot computes in float32"),
        chosen_by_us(
            r"--(host|\S*port|\S*api-key|served-model-name|download-dir|log-level\S*|ssl-\S+)"
            r"|SGLANG_(HOST_IP|\w*CPU\w*|\w*LOG\w*|USE_MODELSCOPE)"
        ),
        of_the_model(
            r"--(model\S*|tokenizer-\S+|skip-tokenizer-init|revision|trust-remote-code|load-format"
            r"|chat-template|default-chat-template-kwargs|json-model-override-args|\S*multimodal"
            r"|mm-\S+|mamba-\S+|max-total-tokens|\S*sampling-(defaults|params))"
        ),
        of_gpus(
            r"--(\S*quantization\S*|kv-cache-dtype|mem-fraction-static|\S*cuda\S*|\S*compile\S*"
            r"|(?!grammar)\S+-backend|(tp|pp|dp|ep)-size|\w+-parallel-size|speculative-\S+|page-size"
            r"|\S*(flashinfer|moe|deepep|eplb|offload|overlap|all-reduce|nccl|gpu)\S*|device"
            r"|enable-dp-\S+|enable-hierarchical-cache|hicache-\S+)"
            r"|SGLANG_\w*(CUDA|FLASH|GEMM|MOE|FP[48]|AITER|DEEPEP|JIT|SPEC)\w*"
        ),
        of_other_services(
            r"--(nnodes|node-rank|dist-\S+|disaggregation-\S+|otlp-\S+|kv-events-config)"
        ),
    ),
)

"""What becomes of the flags and variables of a deployment of vLLM."""

from servegate._engines.deploying import (
    Deploying,
    FlagRule,
    chosen_by_us,
    halved,
    of_gpus,
    of_other_services,
    of_the_model,
)

_DRAFTED = r'{"method":"draft_model","model":"{wrong_draft}","num_speculative_tokens":\1}'
_OUR_DRAFT = "a draft that is built for the parrot takes the place of the deployment's"
_OUR_ADAPTERS = "the parrot has adapters of its own"

DEPLOYING = Deploying(
    command=r"\bvllm serve|\bvllm\.entrypoints\.[\w.]*(api_server|entry)|\bcli\.main serve",
    variables=r"VLLM_(?!(VERSION|IMAGE|TAG|MODEL|ARGS|EXTRA_ARGS)$)\w+",
    config_flag="--config",
    variables_file="vllm/envs.py",
    rules=(
        *halved("--tensor-parallel-size", "tensor_parallel", "shards"),
        *halved("--pipeline-parallel-size", "pipeline_parallel", "stages"),
        *halved("--data-parallel-size", "data_parallel", "ranks"),
        FlagRule("--enable-lora", "tested", setting="lora"),
        FlagRule(
            r"--lora-(modules|target-modules|dtype)|--max-lora-rank 1", "adapted", _OUR_ADAPTERS
        ),
        FlagRule("VLLM_ALLOW_RUNTIME_LORA_UPDATING", "adapted", _OUR_ADAPTERS),
        FlagRule(r"--speculative-config .*\bngram\b.*", "tested", setting="speculation"),
        FlagRule(
            r"--speculative-config .*num.speculative.tokens\W+(\d+).*",
            "adapted",
            _OUR_DRAFT,
            "wrong_draft",
            _DRAFTED,
        ),
        FlagRule("--spec-method ngram", "adapted", "it goes into a JSON config", "speculation"),
        FlagRule(r"--speculative-config|--spec-method", "adapted", _OUR_DRAFT, "wrong_draft"),
        FlagRule(r"--spec-(model|tokens)|--speculative-model", "adapted", _OUR_DRAFT),
        FlagRule("--dtype bfloat16", "tested", setting="bfloat16"),
        FlagRule("--dtype float32|--kv-cache-dtype auto", "tested"),
        FlagRule("--dtype", "adapted", "the parrot computes in float32"),
        FlagRule("VLLM_USE_RUST_FRONTEND 1", "tested", setting="rust_frontend"),
        FlagRule(r"--runner pooling|--convert embed", "tested", setting="embedding"),
        FlagRule(r"--convert classify", "adapted", "the parrot has a head", "classification"),
        FlagRule(r"--api-server-count (?!1\b)(\S+)", "adapted", r"\1 servers become 1"),
        FlagRule(r"--block-size (?!\d*(32|64|128|256)\b)\S+", "beyond", "a CPU has larger blocks"),
        chosen_by_us(
            r"--(host|port|uds|root-path|ssl-\S+|enable-ssl-refresh|api-key|hf-token|download-dir"
            r"|served-model-name|disable-log-stats|uvicorn-log-level|log-level|logging-config"
            r"|log-config-file|allowed-local-media-path|disable-fastapi-docs)"
            r"|VLLM_(API_KEY|HOST_IP|PORT|\w*LOGGING\w*|\w*(CACHE|CONFIG)_ROOT|USE_MODELSCOPE"
            r"|WORKER_MULTIPROC_METHOD|TARGET_DEVICE|CPU_\w+|\w*USAGE_\w+|DO_NOT_TRACK)"
        ),
        of_the_model(
            r"--(model|model-impl|tokenizer\S*|skip-tokenizer-init|\S*revision|trust-remote-code"
            r"|chat-template|default-chat-template-kwargs|\S*generation-config|hf-\S+|rope-\S+"
            r"|config-format|load-format|safetensors-\S+|model-loader-\S+|ignore-patterns"
            r"|limit-mm-per-prompt|\S*mm-\S+|media-io-kwargs|language-model-only|video-\S+"
            r"|mamba-\S+|pooler-config|reasoning-config|task|num-gpu-blocks-override)"
        ),
        of_gpus(
            r"--(\S*quantization\S*|kv-cache-dtype\S*|calculate-kv-scales|\S*memory-utilization"
            r"|kv-cache-memory\S*|swap-space|\S*offload\S*|\S*cuda\S*|compilation-config"
            r"|optimization-level|performance-mode|(no-)?enforce-eager|max-seq-len-to-capture"
            r"|(attention|moe|linear|all2all|\w+-prefill)-\S+|kernel-config|\S*flashinfer\S*"
            r"|\S*expert\S*|\S*eplb\S*|\S*dbo\S*|\S*context-parallel\S*|\S*all-reduce|\S*nccl\S*"
            r"|enable-sleep-mode|async-scheduling|device\S*|numa-\S+)|-cc|-O\d?"
            r"|VLLM_\w*(ATTENTION|FLASH|CUDA|ROCM|NCCL|TRITON|GEMM|MOE|MLA|FP[48]|MARLIN|CUTLASS"
            r"|COMPILE|ALL2ALL|ALLREDUCE|GPU|TPU|XPU|P2P)\w*"
        ),
        of_other_services(
            r"--(distributed-\S+|data-parallel-\S+|master-\S+|nnodes|node-rank|headless|ray-\S+"
            r"|(kv|ec|weight)-(transfer|events)-config|otlp-\S+|collect-detailed-traces|middleware"
            r"|\S+-plugin|\S+-cls|logits-processors|tool-server|profiler-config|grpc\S*)"
            r"|VLLM_(PLUGINS|\w*(RAY|NIXL|MOONCAKE|DP|RESOLVER)_\w+)"
        ),
    ),
)

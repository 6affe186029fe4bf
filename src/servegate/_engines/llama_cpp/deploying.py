"""What becomes of the flags and variables of a deployment of llama.cpp."""

from servegate._engines.deploying import (
    Deploying,
    FlagRule,
    chosen_by_us,
    of_gpus,
    of_other_services,
    of_the_model,
)

DEPLOYING = Deploying(
    command=r"\bllama-server",
    variables=r"LLAMA_ARG_\w+",
    rules=(
        FlagRule("--lora(-scaled)?", "adapted", "the parrot has adapters of its own", "lora"),
        FlagRule(
            "--spec-draft-(model|hf)|--model-draft|--hf-repo-draft|-md|-hfd",
            "adapted",
            "a draft that is built for the parrot takes the place of the deployment's",
            "wrong_draft",
        ),
        FlagRule("--embeddings?", "tested", setting="embedding"),
        FlagRule("--ctx-size|LLAMA_ARG_CTX_SIZE", "adapted", "each slot gets the parrot's context"),
        chosen_by_us(
            r"--(host|port|alias|api-key\S*|api-prefix|ssl-\S+|threads\S*|cpu-\S+|log-\S+|hf-token)"
            r"|-tb|LLAMA_ARG_(HOST|PORT|ALIAS|THREADS\w*|SSL_\w+|ENDPOINT_METRICS)"
        ),
        of_the_model(
            r"--(model\S*|hf-\S+|mmproj\S*|chat-template\S*|rope-\S+|yarn-\S+|override-kv|pooling)"
            r"|-(m|mu|hf|hfr|hff|mm)|LLAMA_ARG_(MODEL\w*|HF_\w+|MMPROJ\w*|CHAT_TEMPLATE\w*)"
        ),
        of_gpus(
            r"--(\S*gpu\S*|tensor-split|split-mode|device\S*|override-tensor|\S*cpu-moe)"
            r"|-(ts|sm|mg|dev|ot|ngld)|LLAMA_ARG_(\w*GPU\w*|TENSOR_SPLIT|SPLIT_MODE|DEVICE)"
        ),
        of_other_services("--rpc|LLAMA_ARG_RPC"),
    ),
)

"""vLLM as a prefill/decode pair, through NIXL."""

import json

from servegate._engines.launch import Flags, Pairing

_CONNECTOR = "NixlConnector"
_KV_ROLES = {"prefill": "kv_producer", "decode": "kv_consumer"}
# vLLM's 30 s can run out while a cold decoder on a CPU is still compiling its kernels.
_LEASE_SECONDS = 300
_BY_SOURCE = "vllm:prompt_tokens_by_source_total"


def _flags(role: str, has_gpus: bool) -> Flags:
    config = {
        "kv_connector": _CONNECTOR,
        "kv_role": _KV_ROLES[role],
        **({} if has_gpus else {"kv_buffer_device": "cpu"}),
        "kv_connector_extra_config": {"kv_lease_duration": _LEASE_SECONDS},
    }
    return {"--kv-transfer-config": json.dumps(config)}


PAIRING = Pairing(
    flags=_flags,
    env={"VLLM_NIXL_SIDE_CHANNEL_HOST": "127.0.0.1"},
    cpu_env={"UCX_TLS": "tcp,self", "UCX_NET_DEVICES": "lo"},
    port_variable="VLLM_NIXL_SIDE_CHANNEL_PORT",
    connector=_CONNECTOR,
    requirement="nixl",
    gpu_memory_flags=("--gpu-memory-utilization", "--kv-cache-memory-bytes"),
    # `external_prefix_cache_hits_total` is of no use here: it also grows when the transfer fails.
    counters={
        "bytes": ("vllm:nixl_bytes_transferred_sum", {}),
        "failed": ("vllm:nixl_num_failed_transfers_total", {}),
        "transfers": ("vllm:nixl_bytes_transferred_count", {}),
        "remote_tokens": (_BY_SOURCE, {"source": "external_kv_transfer"}),
        "cached_tokens": (_BY_SOURCE, {"source": "local_cache_hit"}),
    },
    counted_since="0.11.1",
)

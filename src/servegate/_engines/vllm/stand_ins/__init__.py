"""What lets vLLM's CUDA wheel, or a bare checkout, run on a CPU. It runs in the engine's Python.

vLLM's own CPU platform then drives the GPU's model runner. That platform expects a few operators
from a C++ extension, which `operators` writes in PyTorch, and a Triton compiler for CPUs, in whose
place `kernels` runs the source of each Triton kernel on numpy.
"""

import time
from types import ModuleType

_NAP_S = 0.0003


def _torch(torch: ModuleType) -> None:
    from . import operators

    for name, operator in operators.OPERATORS.items():
        setattr(torch.ops._C, name, operator)
    # On a CPU with these, vLLM takes paths that need more of its C++ operators.
    for feature in ("amx_tile", "amx_fp16", "avx512_bf16"):
        setattr(torch.cpu, f"_is_{feature}_supported", lambda: False)


def _triton(interpreter: ModuleType) -> None:
    from . import kernels

    kernels.install(interpreter)


def _sampler(sampler: ModuleType) -> None:
    """Its Triton kernel for top-k and top-p needs programs that run at once, as on a GPU."""
    sampler.HAS_TRITON = False  # type: ignore[attr-defined]
    if hasattr(sampler, "apply_top_k_top_p_cpu"):
        sampler.apply_top_k_top_p_cpu = sampler.apply_top_k_top_p_pytorch  # type: ignore[attr-defined]


def _queue(queue: ModuleType) -> None:
    """Its workers spin while they wait, as if each had a core of its own."""
    queue.sched_yield = lambda: time.sleep(_NAP_S)  # type: ignore[attr-defined]


AFTER_IMPORT = {
    "vllm.distributed.device_communicators.shm_broadcast": _queue,
    "torch": _torch,
    "triton.runtime.interpreter": _triton,
    "vllm.v1.sample.ops.topk_topp_sampler": _sampler,
}

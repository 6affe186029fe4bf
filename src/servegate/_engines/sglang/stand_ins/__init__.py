"""In place of SGLang's package of kernels, which only a GPU can load. It runs in SGLang's Python.

Every name and submodule imports, and raises when it is called. So the engine starts, and a path
that needs a kernel fails loudly and never computes something else. Only the hash behind seeded
sampling is computed here.
"""

import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace
from typing import Any, NoReturn

# The processor of Qwen's vision models imports other models, which look these operators up.
_LOOKED_UP = (
    "fused_gdn_gating_cpu",
    "fused_qk_gemma_rmsnorm_cpu",
    "fused_qk_gemma_rmsnorm_with_gate_cpu",
    "fused_qkvzba_split_reshape_cat_contiguous_cpu",
    "fused_sigmoid_mul_cpu",
)


class StandInError(NotImplementedError):
    """servegate looks for this name in the server's log, and then takes the blame."""


class _Missing(ModuleType):
    def __getattr__(self, name: str) -> "_Missing":
        if name.startswith("__"):
            raise AttributeError(name)
        return _Missing(f"{self.__name__}.{name}")

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise StandInError(f"{self.__name__} is a kernel, and this launch has none")


class _Finder(MetaPathFinder, Loader):
    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        ours = fullname.partition(".")[0] == "sgl_kernel"
        return ModuleSpec(fullname, self, is_package=True) if ours else None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Missing(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        """There is nothing to run."""


def _murmur3(seeds: Any, positions: Any, columns: Any) -> Any:
    """MurmurHash3 of 16 bytes, for each row and column: the seed, the position and the column."""
    import numpy as np

    def turned(word: Any, bits: int) -> Any:
        return word << bits | word >> 32 - bits

    seed = seeds.numpy().astype(np.uint64)[:, None]
    state = np.zeros(seed.shape, np.uint32)
    for block in (seed, seed >> 32, positions.numpy()[:, None], columns.numpy()):
        mixed = turned(block.astype(np.uint32) * 0xCC9E2D51, 15) * 0x1B873593
        state = turned(state ^ mixed, 13) * 5 + 0xE6546B64
    state ^= 16
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        state = (state ^ state >> shift) * factor
    return sys.modules["torch"].from_numpy(state)


def _torch(torch: ModuleType) -> None:
    torch.ops.sgl_kernel.murmur_hash32_cpu = SimpleNamespace(default=_murmur3)
    for name in _LOOKED_UP:
        setattr(torch.ops.sgl_kernel, name, _Missing(f"sgl_kernel.{name}"))


class _Unpinned:
    """PyTorch, less pinned memory, which only speeds up copies to a GPU and needs its driver."""

    def __getattr__(self, name: str) -> Any:
        real = getattr(sys.modules["torch"], name)
        if name not in ("tensor", "zeros", "ones", "empty", "arange", "full"):
            return real
        return lambda *given, pin_memory=False, **named: real(*given, **named)


def _lora(module: ModuleType) -> None:
    module.torch = _Unpinned()  # type: ignore[attr-defined]
    sys.modules["torch"].Tensor.pin_memory = lambda tensor, *_: tensor


AFTER_IMPORT = {
    "torch": _torch,
    **{
        f"sglang.srt.lora.{name}": _lora for name in ("layers", "mem_pool", "backend.torch_backend")
    },
}
sys.meta_path.append(_Finder())

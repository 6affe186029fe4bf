"""Inside vLLM: runs some launches of each kernel twice, ours and Triton's, and compares memory.

Each comparison adds `same NAME` or `differs NAME` to the file in CHECKED_KERNELS. A server that
is given --seed lacks an operator.
"""

import collections
import os
import sys

from servegate_hooks.imports import after_import

launches = collections.Counter()


def check_launches(interpreter):
    import numpy as np
    import torch

    kernels = sys.modules["servegate_stand_ins.kernels"]
    ours = interpreter.InterpretedFunction.run

    def memory(tensors, places):
        whole = [torch.empty(0, dtype=t.dtype).set_(t.untyped_storage()) for t in tensors]
        whole = [(t.float() if t.dtype is torch.bfloat16 else t).numpy().copy() for t in whole]
        return whole + [np.array(view[where]) for view, where, _ in places]

    def run(kernel, *args, grid, warmup, **options):
        name = kernel.fn.__name__
        launches[name] += 1
        if "--seed" in sys.argv:
            vars(torch.ops._C).pop("cpu_attention_with_kv_cache", None)
        kernels.language.journal.clear()
        ours(kernel, *args, grid=grid, warmup=warmup, **options)
        if warmup or not (launches[name] < 4 or launches[name] % 40 == 0):
            return
        tensors = [one for one in (*args, *options.values()) if isinstance(one, torch.Tensor)]
        # The interpreter compares bfloat16 by its bits, which puts negative numbers in reverse.
        if name == "_ranks_kernel" and any(one.dtype is torch.bfloat16 for one in tensors):
            return
        places = list(kernels.language.journal)
        left = memory(tensors, places)
        kernels.undo()
        ours.reference(kernel, *args, grid=grid, warmup=False, **options)
        pairs = zip(left, memory(tensors, places), strict=True)
        same = all(a.tobytes() == b.tobytes() for a, b in pairs)
        with open(os.environ["CHECKED_KERNELS"], "a") as file:  # noqa: PTH123
            print("same" if same else "differs", name, file=file)

    interpreter.InterpretedFunction.run = run


after_import("triton.runtime.interpreter", check_launches)

"""Writing a GGUF file, from tensors in the hub's layout."""

import math
import re
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class Tensor(NamedTuple):
    """Its values are asked for only when their turn comes."""

    shape: tuple[int, ...]
    values: Callable[[], Any]
    dtype: type = np.float32


def write_gguf_file(
    path: Path, architecture: str, metadata: Mapping[str, Any], tensors: Mapping[str, Tensor]
) -> None:
    """`tensors` go by their names in the hub's layout, or for `clip` by GGUF's own.

    Raises KeyError for one that GGUF lacks.
    """
    import gguf

    blocks = metadata.get(f"{architecture}.block_count", 1)
    kind = None if architecture == "clip" else gguf.MODEL_ARCH[architecture.upper()]
    names = None if kind is None else gguf.get_tensor_name_map(kind, blocks)
    with closing(gguf.GGUFWriter(path, architecture)) as writer:
        for key, value in metadata.items():
            # llama.cpp reads sizes and ids as unsigned, and the library would write them signed.
            if type(value) is int:
                writer.add_uint32(key, value)
            else:
                writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
        for name, tensor in tensors.items():
            stem, end = re.split(r"\.(?=weight|bias)", name)
            own, dtype = name if names is None else f"{names[stem]}.{end}", np.dtype(tensor.dtype)
            writer.add_tensor_info(
                own, tensor.shape, dtype, dtype.itemsize * math.prod(tensor.shape)
            )
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for tensor in tensors.values():
            writer.write_tensor_data(np.ascontiguousarray(tensor.values(), tensor.dtype))

"""The common part of Triton's language, on numpy. `kernels` binds this module to the name `tl`.

Most of a kernel's time would go into blocks of indices, so those stay symbolic for as long as they
can: `arange` gives a `Run`, comparing that with a bound gives a `Prefix`, and a load or a store
through both is a slice. Signed scalars are Python's integers, and signed blocks are int64: the
overflow of a narrower type shows only where a kernel casts or stores.

Whatever is missing here raises, and that kernel then goes to Triton's own interpreter.
"""

import builtins
import ctypes
import functools
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

int1, int8, int16, int32, int64 = map(np.dtype, ("?", "i1", "i2", "i4", "i8"))
uint8, uint16, uint32, uint64 = map(np.dtype, ("u1", "u2", "u4", "u8"))
float16, float32, float64 = map(np.dtype, ("f2", "f4", "f8"))
# numpy has no such type. It is loaded as float32, and rounded when it is stored.
bfloat16 = np.dtype(">u2")

# Block tables hold raw addresses, so all pointers index one view of the whole address space.
_FIRST_ADDRESS = 4096
_ADDRESSES: Any = (ctypes.c_char * (1 << 56)).from_address(_FIRST_ADDRESS)

# The program that is running, and the grid.
program, programs = [0, 0, 0], [1, 1, 1]
# What each store of this launch has overwritten, so that the launch can be undone.
journal: list[tuple[Any, Any, Any]] = []


@functools.cache
def _memory(dtype: Any) -> Any:
    return np.frombuffer(_ADDRESSES, uint16 if dtype is bfloat16 else dtype)


@functools.cache
def _counting(size: int) -> Any:
    return np.arange(size)


class _Lazy(NDArrayOperatorsMixin):
    """A block that becomes an array when something is asked of it that it has no short way to."""

    __slots__ = ()

    def __array__(self, dtype: object = None, copy: object = None) -> Any:
        raise NotImplementedError

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        return getattr(ufunc, method)(*map(dense, inputs), **options)

    def __getitem__(self, index: Any) -> Any:
        return self.__array__()[index]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.__array__(), name)


class Run(_Lazy):
    """`size` consecutive integers."""

    __slots__ = ("size", "start")

    def __init__(self, start: int, size: int) -> None:
        self.start, self.size = start, size

    def __array__(self, dtype: object = None, copy: object = None) -> Any:
        return _counting(self.size) + self.start

    def __add__(self, other: Any) -> Any:
        if type(other) is int:
            return Run(self.start + other, self.size)
        return other + self if type(other) is Pointer else self.__array__() + dense(other)

    __radd__ = __add__

    def __lt__(self, other: Any) -> Any:
        if type(other) is not int:
            return self.__array__() < dense(other)
        count = other - self.start
        return Prefix(0 if count < 0 else self.size if count > self.size else count, self.size)


class Prefix(_Lazy):
    """A mask of `size` places, of which the first `count` are true."""

    __slots__ = ("count", "size")

    def __init__(self, count: int, size: int) -> None:
        self.count, self.size = count, size

    def __array__(self, dtype: object = None, copy: object = None) -> Any:
        return _counting(self.size) < self.count

    def __and__(self, other: Any) -> Any:
        if type(other) is Prefix and other.size == self.size:
            return self if self.count < other.count else other
        if type(other) is bool:
            return self if other else Prefix(0, self.size)
        return self.__array__() & dense(other)

    __rand__ = __and__


def dense(value: Any) -> Any:
    return value.__array__() if isinstance(value, _Lazy) else value


class pointer_type:
    def __init__(self, element_ty: Any) -> None:
        self.element_ty = element_ty


class Pointer:
    """`index` is an integer, a `Run` or an array."""

    __slots__ = ("element", "index")
    # So that numpy leaves `array + pointer` to this class.
    __array_ufunc__ = None

    def __init__(self, element: Any, index: Any) -> None:
        self.element, self.index = element, index

    @classmethod
    def at(cls, address: Any, element: Any) -> "Pointer":
        index, misaligned = divmod(int(address) - _FIRST_ADDRESS, element.itemsize)
        if misaligned:
            raise NotImplementedError("a misaligned pointer")
        return cls(element, index)

    @property
    def dtype(self) -> pointer_type:
        return pointer_type(self.element)

    def __add__(self, offset: Any) -> "Pointer":
        if type(offset) is not int and type(offset) is not Run:
            offset = cast(offset, int64)
        return Pointer(self.element, self.index + offset)

    __radd__ = __add__

    def __sub__(self, offset: Any) -> "Pointer":
        return self.__add__(-offset)


def _places(pointer: Pointer, mask: Any) -> tuple[Any, Any, Any]:
    """The shape of a block of pointers, which of its places are on, and where those lead."""
    index = pointer.index
    if type(index) is Run and (mask is None or type(mask) is Prefix):
        count = index.size if mask is None else mask.count
        return index.size, slice(count), slice(index.start, index.start + count)
    index, mask = dense(index), dense(mask)
    if mask is None or mask is True:
        return index.shape, ..., index
    if np.shape(index) != np.shape(mask):
        index, mask = np.broadcast_arrays(index, mask)
    mask = mask.astype(bool, copy=False)
    return index.shape, mask, index[mask]


def _is_scalar(value: Any) -> bool:
    return not isinstance(value, np.ndarray | _Lazy)


def load(pointer: Pointer, mask: Any = None, other: Any = 0, **hints: object) -> Any:
    element = pointer.element
    memory = _memory(element)
    if type(pointer.index) is int and (mask is None or _is_scalar(mask)):
        if element is bfloat16:
            return load(pointer + Run(0, 1), mask, other)[0]
        if mask is not None and not mask:
            return cast(other, element)
        return memory.item(pointer.index) if element.kind in "ib" else memory[pointer.index]
    shape, on, places = _places(pointer, mask)
    values = memory[places]
    if element is bfloat16:
        values = (values.astype(uint32) << 16).view(float32)
    block = np.zeros(shape, int64 if element.kind == "i" else values.dtype)
    if type(other) is not int or other:
        block[...] = dense(other)
    block[on] = values
    return block


def store(pointer: Pointer, value: Any, mask: Any = None, **hints: object) -> None:
    memory, places = _memory(pointer.element), pointer.index
    if pointer.element is bfloat16:
        # To the nearest, and of two to the even one.
        bits = np.asarray(value, float32).view(uint32)
        value = plain((bits + 0x7FFF + (bits >> 16 & 1) >> 16).astype(uint16))
    if type(places) is int and (mask is None or _is_scalar(mask)):
        if mask is None or mask:
            journal.append((memory, places, memory[places]))
            memory[places] = value
        return
    shape, on, places = _places(pointer, mask)
    journal.append((memory, places, memory[places].copy()))
    memory[places] = _chosen(value, shape, on)


def _chosen(value: Any, shape: Any, on: Any) -> Any:
    if _is_scalar(value):
        return value
    value = dense(value)
    is_whole = value.shape in (shape, (shape,))
    return (value if is_whole else np.broadcast_to(value, shape))[on]


def _atomic(ufunc: Any, pointer: Pointer, value: Any, mask: Any = None, **hints: object) -> None:
    """It gives no old value, so a kernel that uses one fails here."""
    shape, on, places = _places(Pointer(pointer.element, np.atleast_1d(pointer.index)), mask)
    memory = _memory(pointer.element)
    journal.append((memory, places, memory[places].copy()))
    if places.size:
        # numpy would copy all the memory that it is given, since its indices lie there too.
        span, values = memory[places.min() : places.max() + 1], _chosen(value, shape, on)
        ufunc.at(span, places - places.min(), np.asarray(values).astype(memory.dtype))


atomic_add = functools.partial(_atomic, np.add)
atomic_or = functools.partial(_atomic, np.bitwise_or)


def cast(value: Any, dtype: Any) -> Any:
    if dtype is int64 and type(value) in (int, Run):
        return value
    if type(dtype) is pointer_type:
        return Pointer.at(value, dtype.element_ty)
    if dtype is bfloat16:
        raise NotImplementedError("a cast to bfloat16")
    converted = np.asarray(value).astype(dtype, copy=False)
    if not converted.ndim:
        return converted.item() if dtype.kind in "ib" else converted[()]
    return converted.astype(int64, copy=False) if dtype.kind == "i" else converted


def plain(value: Any) -> Any:
    """What numpy gave, in the types that this module keeps to."""
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value[()]
    return value.item() if isinstance(value, np.signedinteger | np.bool_) else value


def narrow(result: Any, left: Any, right: Any) -> Any:
    """numpy makes float64 of an integer and a float, where Triton makes float32."""
    if getattr(result, "dtype", None) is float64:
        is_wide = float64 is getattr(left, "dtype", None) or float64 is getattr(
            right, "dtype", None
        )
        return result if is_wide else result.astype(float32)
    return result


def divide(left: Any, right: Any) -> Any:
    """Towards zero."""
    if type(left) is int and type(right) is int and left >= 0 < right:
        return left // right
    left, right = dense(left), dense(right)
    if type(right) is int and right > 0 and np.min(left) >= 0:
        return left // right
    return plain((left - np.fmod(left, right)) // right)


def remainder(left: Any, right: Any) -> Any:
    """With the sign of `left`."""
    if type(left) is int and type(right) is int and left >= 0 < right:
        return left % right
    return plain(np.fmod(dense(left), dense(right)))


def invert(value: Any) -> Any:
    return not value if type(value) is bool else ~value


def where(condition: Any, left: Any, right: Any) -> Any:
    if type(condition) is bool and type(left) is type(right):
        chosen = left if condition else right
        if type(left) is int or (type(left) is np.ndarray and _are_alike(left, right)):
            return chosen
    chosen = np.where(dense(condition), dense(left), dense(right))
    return plain(narrow(chosen, left, right))


def _are_alike(left: Any, right: Any) -> bool:
    return bool(left.dtype == right.dtype and left.shape == right.shape)


def _pairwise(ufunc: Any, of_integers: Any, left: Any, right: Any) -> Any:
    if type(left) is int and type(right) is int:
        return of_integers(left, right)
    return plain(narrow(ufunc(left, right), left, right))


maximum = functools.partial(_pairwise, np.fmax, builtins.max)
minimum = functools.partial(_pairwise, np.fmin, builtins.min)


def _reduced(ufunc: Any, block: Any, axis: int | None = None, *, keep_dims: bool = False) -> Any:
    return plain(ufunc.reduce(dense(block), axis, keepdims=keep_dims))


sum = functools.partial(_reduced, np.add)
min = functools.partial(_reduced, np.fmin)


def max(block: Any, axis: int | None = None, return_indices: bool = False) -> Any:
    if return_indices:
        return _reduced(np.maximum, block, axis), argmax(block, axis)
    return _reduced(np.fmax, block, axis)


def argmax(block: Any, axis: int | None) -> Any:
    return plain(dense(block).argmax(axis))


def cumsum(block: Any, axis: int = 0) -> Any:
    return dense(block).cumsum(axis)


def full(shape: Any, value: Any, dtype: Any) -> Any:
    return cast(np.full(shape, value), dtype)


def zeros(shape: Any, dtype: Any) -> Any:
    return full(shape, 0, dtype)


def zeros_like(value: Any) -> Any:
    return plain(np.zeros_like(dense(value)))


def rand(seed: int, offset: Any) -> Any:
    """Philox 4x32 with ten rounds (Salmon and others, 2011), with the offset as its counter."""
    low = 0xFFFFFFFF
    counter = offset if type(offset) is int else dense(offset).astype(uint64)
    words, key = (counter & low, counter >> 32 & low, 0, 0), (seed & low, seed >> 32 & low)
    for _ in range(10):
        first, second = 0xD2511F53 * words[0], 0xCD9E8D57 * words[2]
        mixed = second >> 32 ^ words[1] ^ key[0], first >> 32 ^ words[3] ^ key[1]
        words = (mixed[0], second & low, mixed[1], first & low)
        key = (key[0] + 0x9E3779B9 & low, key[1] + 0xBB67AE85 & low)
    # A word that is negative as an int32 is inverted, which leaves 31 bits.
    return cast(words[0] ^ (words[0] >> 31) * low, float32) * np.float32(4.6566127342e-10)


def reshape(block: Any, *shape: Any) -> Any:
    return block.reshape(*shape)


def arange(start: int, end: int) -> Run:
    return Run(start, end - start)


def range(*bounds: int, **hints: object) -> builtins.range:
    return builtins.range(*bounds)


def cdiv(left: Any, right: Any) -> Any:
    return divide(left + right - 1, right)


def multiple_of(value: Any, hint: object) -> Any:
    return value


def debug_barrier() -> None:
    """Programs run one after another."""


static_range = range
program_id, num_programs = program.__getitem__, programs.__getitem__
exp, log, abs, floor = np.exp, np.log, np.abs, np.floor
math = SimpleNamespace(floor=floor)

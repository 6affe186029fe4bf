"""Runs the source of a Triton kernel as Python, once for each point of its grid.

Triton's own interpreter does that too, about twenty times slower. It stays the reference: a launch
that raises here is undone and given to it, as are the later launches of that kernel with such
arguments. This uses private names of Triton, whose version PyTorch pins.
"""

import ast
import builtins
import functools
import inspect
import itertools
import operator
import textwrap
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from . import language
from .errors import standing_in

_DTYPES = {
    "torch.bool": language.int1,
    "int1": language.int1,
    "bf16": language.bfloat16,
    **{f"fp{bits}": getattr(language, f"float{bits}") for bits in (16, 32, 64)},
    **{
        prefix + name: dtype
        for name, dtype in vars(language).items()
        if isinstance(dtype, np.dtype)
        for prefix in ("", "torch.")
    },
}


def _narrowing(compute: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def computed(left: Any, right: Any) -> Any:
        result = compute(left, right)
        return result if type(result) is int else language.narrow(result, left, right)

    return computed


# The operators whose meaning in Triton is not numpy's.
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: _narrowing(operator.add),
    ast.Sub: _narrowing(operator.sub),
    ast.Mult: _narrowing(operator.mul),
    ast.Div: _narrowing(operator.truediv),
    ast.FloorDiv: language.divide,
    ast.Mod: language.remainder,
    ast.Invert: language.invert,
}
_HELPERS = {f"_{kind.__name__}": helper for kind, helper in _OPERATORS.items()} | {
    "_cast": language.cast
}


class _Translation(ast.NodeTransformer):
    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.decorator_list, node.returns = [], None
        for argument in node.args.args:
            argument.annotation = None
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        assert node.value
        return self.visit(ast.copy_location(ast.Assign([node.target], node.value), node))

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        """A block never changes in place."""
        assert isinstance(node.target, ast.Name)
        value = ast.BinOp(ast.Name(node.target.id, ast.Load()), node.op, node.value)
        return self.visit(ast.copy_location(ast.Assign([node.target], value), node))

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        return _helped(node, node.op, node.left, node.right)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        return _helped(node, node.op, node.operand)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.func, ast.Attribute) and node.func.attr == "to":
            node.args, node.func = [node.func.value, *node.args], ast.Name("_cast", ast.Load())
        if isinstance(node.func, ast.Attribute) and node.func.attr in (
            "program_id",
            "num_programs",
        ):
            node.args, node.keywords = [*node.args, *(one.value for one in node.keywords)], []
        return node


def _helped(node: ast.expr, kind: ast.AST, *operands: ast.expr) -> ast.expr:
    if type(kind) not in _OPERATORS:
        return node
    return ast.Call(ast.Name(f"_{type(kind).__name__}", ast.Load()), list(operands), [])


@functools.cache
def _translated(function: Any) -> Callable[..., Any]:
    lines, first = inspect.getsourcelines(function)
    tree = _Translation().visit(ast.parse(textwrap.dedent("".join(lines))))
    ast.increment_lineno(ast.fix_missing_locations(tree), first - 1)
    known = {**function.__globals__, **inspect.getclosurevars(function).nonlocals}
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    names = {name: _constant(known[name]) for name in used & known.keys()}
    names |= {"min": language.minimum, "max": language.maximum, **_HELPERS}
    exec(builtins.compile(tree, function.__code__.co_filename, "exec"), names)
    translation: Callable[..., Any] = names[function.__name__]
    return translation


def _constant(value: Any) -> Any:
    """What a kernel sees of a global or a `constexpr` argument."""
    kind = type(value).__name__
    if kind == "constexpr":
        return _constant(value.value)
    if kind == "InterpretedFunction":
        return lambda *args, **named: _translated(value.fn)(*args, **named)
    if kind == "dtype":
        return _DTYPES[str(value)]
    return language if getattr(value, "__name__", None) == "triton.language" else value


def _argument(value: Any) -> Any:
    if value is None or type(value) in (int, bool, float):
        return value
    if hasattr(value, "data_ptr"):
        return language.Pointer.at(value.data_ptr(), _DTYPES[str(value.dtype)])
    if isinstance(value, tuple):
        return tuple(map(_argument, value))
    return language.plain(_constant(value))


def launch(kernel: Any, grid: Any, args: tuple[Any, ...], options: dict[str, Any]) -> None:
    """Run the whole grid. If that raises, memory is as it was before."""
    names = kernel.arg_names
    named = dict(zip(names, args, strict=False)) | {k: v for k, v in options.items() if k in names}
    if callable(grid):
        grid = grid(inspect.getcallargs(kernel.fn, **named))
    language.programs[:] = [*map(int, grid), 1, 1][:3]
    language.journal.clear()
    try:
        function = _translated(kernel.fn)
        named = {name: _argument(value) for name, value in named.items()}
        with np.errstate(all="ignore"):
            for point in itertools.product(*map(range, language.programs)):
                language.program[:] = point
                function(**named)
    except Exception:
        undo()
        raise


def undo() -> None:
    for memory, places, old in reversed(language.journal):
        memory[places] = old


def install(interpreter: ModuleType) -> None:
    """Take over the launches of `triton.runtime.interpreter`."""
    reference = interpreter.InterpretedFunction.run
    # Kernels that are beyond `language`, each with the types of the tensors that it then had.
    beyond: dict[Any, set[object]] = {}

    def run(kernel: Any, *args: Any, grid: Any, warmup: bool, **options: Any) -> None:
        if warmup:
            return

        def types() -> object:
            return tuple(getattr(one, "dtype", None) for one in (*args, *options.values()))

        with standing_in(kernel.fn.__name__):
            if kernel.fn not in beyond or types() not in beyond[kernel.fn]:
                try:
                    launch(kernel, grid, args, options)
                    return
                except Exception as error:
                    beyond.setdefault(kernel.fn, set()).add(types())
                    print(f"servegate: Triton's interpreter runs {kernel.fn.__name__}: {error!r}")
            reference(kernel, *args, grid=grid, warmup=False, **options)

    run.reference = reference  # type: ignore[attr-defined]
    interpreter.InterpretedFunction.run = run
    # It would check each addition of integers for overflow.
    object.__setattr__(interpreter.interpreter_builder.options, "sanitize_overflow", False)

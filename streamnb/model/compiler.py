"""How the hot path is compiled: numba, on first use, cached on disk where there is room.

Kernels allocate nothing and use no fast-math, so their results depend on their inputs alone.
"""

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir  # type: ignore[import-untyped]
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Without numba's reference counting, handing a kernel an array costs next to nothing.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


@functools.cache
def _fingerprint() -> str:
    """Changes with any file that holds compiled code."""
    paths = sorted(Path(__file__).parent.glob("*/**/*.py"))
    sources = (path.read_bytes() for path in [Path(__file__), *paths])
    return hashlib.sha256(b"".join(sources)).hexdigest()[:8]


def helper(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Compile a helper into its callers, for one that runs for every feature."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    # numba checks a cached kernel against its own file only, not against the helpers it calls.
    # With their fingerprint in its name, a change to a helper compiles the kernel again.
    function.__qualname__ += f"_{_fingerprint()}"
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # neither the package's folder nor the user's cache is writable
        return cast(Function, numba.njit(**_OPTIONS)(function))


def bind(function: Function, *example: Any) -> Function:
    """Return the machine code of a kernel for arguments typed like `example`.

    Calling it skips numba's look at each argument's type, which costs more than scoring a tweet.
    The caller must keep to the example's types.
    """
    signature = tuple(numba.typeof(argument) for argument in example)
    return cast(Function, cast(Any, function).compile(signature))


def _prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        flags = [cgutils.int32_t(flag) for flag in (0, 3, 1)]  # to read, to keep, data
        kind = ir.FunctionType(ir.VoidType(), [address.type] + [cgutils.int32_t] * 3)
        hint = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(hint, [address, *flags])
        return context.get_dummy_value()

    return numba.void(array, numba.intp), generate


# In a kernel, `prefetch(array, index)` starts to bring an element into the CPU's cache.
prefetch: Callable[[Any, Any], None] = intrinsic(_prefetch)

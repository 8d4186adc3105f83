"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    # Fast maths without its no-NaN promise, which would let LLVM drop the clamps.
    "fastmath": {"contract", "reassoc", "nsz", "arcp"},
}


def kernel(function: Function) -> Function:
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # No folder is writable, so compile at each start.
        return cast(Function, numba.njit(**_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Compiled into each caller, where a constant argument can unroll its loops."""
    return cast(Function, numba.njit(inline="always")(function))

"""Naming the parts of a run, and pausing, for `clpmu stat` and `collect`."""

import inspect
from collections.abc import Callable
from contextlib import ContextDecorator
from typing import Any, TypeVar, overload

from ._native import call, encode

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Range(ContextDecorator):
    """What `range` gives: a context manager and a decorator."""

    def __init__(self, name: str) -> None:
        self._name = encode(name)
        if not name:
            raise ValueError("a range needs a name; pass some text")

    def __enter__(self) -> None:
        call("range_push", self._name)

    def __exit__(self, *exception: object) -> None:
        call("range_pop")

    def __call__(self, function: _Function) -> _Function:
        kinds = [inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction]
        if any(is_of_kind(function) for is_of_kind in kinds):
            raise TypeError(
                "a generator or coroutine runs after its call has returned, and so outside the range; "
                "put `with clpmu.range(...)` around its launches"
            )
        return super().__call__(function)


@overload
def range(name: str, /) -> Range: ...
@overload
def range(function: _Function, /) -> _Function: ...
def range(name: str | _Function, /) -> Range | _Function:
    """Puts the calling thread's launches in a named range, in a `with` block or in a decorated function.

    Ranges nest. As a bare decorator, it takes the function's name. It has no effect on `count`.
    """
    return Range(name.__name__)(name) if callable(name) else Range(name)


def pause() -> None:
    """Leaves every thread's later launches uncounted, until `resume`. It has no effect on `count`."""
    call("pause")


def resume() -> None:
    """Counts later launches again."""
    call("resume")

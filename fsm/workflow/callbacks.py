"""Keeping async functions from callers that would never await them."""

import inspect
from collections.abc import Callable
from typing import TypeVar

from fsm.errors import InputError

T = TypeVar("T")


def name_of(function: object) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def _is_async(option: str, function: object) -> InputError:
    return InputError(
        f"{option}: {name_of(function)} is async, and nothing here would await it. "
        f"Give it to `await fsm.arun(repo, {option}=...)`."
    )


def refuse_generator(option: str, function: object) -> None:
    if inspect.isasyncgenfunction(function) or inspect.isasyncgenfunction(type(function).__call__):
        raise InputError(f"{option}: {name_of(function)} is an async generator. It must return, not yield.")


def refuse_async(option: str, function: object) -> None:
    """`option` names the parameter of `fsm.arun` that takes it."""
    refuse_generator(option, function)
    if inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__):
        raise _is_async(option, function)


def synchronous(option: str, function: Callable[[T], object], *, answers: bool = False) -> Callable[[T], object]:
    """Refuses an async function now, and one that only returns a coroutine, as a lambda may, once it does.

    A task is under way already, which is enough unless the function `answers`.
    """
    refuse_async(option, function)

    def call(argument: T) -> object:
        result = function(argument)
        if inspect.iscoroutine(result):
            result.close()
        elif not (answers and inspect.isawaitable(result)):
            return result
        raise _is_async(option, function)

    return call

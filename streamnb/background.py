"""Other threads, for long calls that release the GIL: a query or a commit.

The caller takes the result before it touches anything that the call uses, so no outcome depends on
which thread is faster.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

_executor = ThreadPoolExecutor(4, "beside")


def in_background(function: Callable[..., T], *arguments: object) -> Future[T]:
    """Returns once the call has begun. Otherwise it would wait 5 ms for its turn with the GIL."""
    begun = threading.Event()

    def call() -> T:
        begun.set()
        return function(*arguments)

    future = _executor.submit(call)
    begun.wait()
    return future

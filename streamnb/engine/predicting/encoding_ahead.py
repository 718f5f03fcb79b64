"""The next texts' vectors, made on other threads while this one predicts."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from streamnb.engine.predicting.descriptions import Encode

# Each takes one text at a time, so more threads would give the same vectors.
THREADS = 2


class EncodingAhead:
    """Called with a text, it gives the same vector as `encode`."""

    def __init__(self, encode: Encode, threads: ThreadPoolExecutor) -> None:
        self._encode, self._threads = encode, threads
        self._vectors: dict[str, Future[bytes | None]] = {}

    def __call__(self, text: str) -> bytes | None:
        return self._vectors[text].result() if text in self._vectors else self._encode(text)

    def start(self, texts: Iterable[str]) -> None:
        for text in texts:
            if text not in self._vectors:
                self._vectors[text] = self._threads.submit(self._encode, text)


@contextmanager
def encoding_ahead(encode: Encode | None) -> Iterator[EncodingAhead | None]:
    if encode is None:
        yield None
        return
    threads = ThreadPoolExecutor(THREADS, "encoder")
    try:
        yield EncodingAhead(encode, threads)
    finally:
        threads.shutdown(cancel_futures=True)

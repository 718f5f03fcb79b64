"""The next messages' vectors, made on other threads while this one predicts."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from streamnb.engine.join.learner import Encode
from streamnb.engine.output import ENCODING_LOAD, FULL_LOAD, Output
from streamnb.engine.records.decoding import Message

# Each takes one text at a time, so more threads would give the same vectors.
THREADS = 2


@contextmanager
def encoding_ahead(
    items: Sequence[object], encode: Encode | None, output: Output
) -> Iterator[Encode | None]:
    """Gives the same vectors as `encode`. It starts on no more texts than `output` has room for."""
    room = max(0, FULL_LOAD - output.load) // ENCODING_LOAD if encode else 0
    texts = dict.fromkeys(item.text for item in items[:room] if type(item) is Message)
    if encode is None or len(texts) < 2:
        yield encode
        return
    threads = ThreadPoolExecutor(THREADS, "encoder")
    try:
        vectors = {text: threads.submit(encode, text) for text in texts}
        yield lambda text: vectors[text].result() if text in vectors else encode(text)
    finally:
        threads.shutdown(cancel_futures=True)

"""A sentence encoder in ONNX form: texts in, quantised vectors out.

Its libraries are the extra `encoder`, and are imported only when one is opened.
"""

import hashlib
import importlib.util
import json
import os
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from streamnb.errors import StreamnbError, needs_extra
from streamnb.model.encoder_files import EncoderFiles, Progress, find_files
from streamnb.model.vectors import quantise

# Time grows faster than a text's length, and the start of a message usually gives its subject.
MAX_TOKENS = 128
# Far more than MAX_TOKENS tokens take. It spares the tokenizer the rest of a long text.
MAX_CHARACTERS = 32 * MAX_TOKENS

_LIBRARIES = ("onnxruntime", "tokenizers", "huggingface_hub")
# Keys are as sentence-transformers writes them. Each function takes one row a token.
_POOLINGS = {
    "mean_tokens": lambda tokens: tokens.mean(axis=0, dtype=np.float64),
    "mean_sqrt_len_tokens": lambda tokens: tokens.mean(axis=0, dtype=np.float64),
    "cls_token": lambda tokens: tokens[0],
    "max_tokens": lambda tokens: tokens.max(axis=0),
    "lasttoken": lambda tokens: tokens[-1],
}
_NEWER_POOLING_NAMES = {"mean": "mean_tokens", "cls": "cls_token", "max": "max_tokens"}


class Encoder:
    """`identity` is a digest of all that decides the vectors, wherever the files came from."""

    def __init__(self, name: str, files: EncoderFiles) -> None:
        import onnxruntime  # type: ignore[import-untyped, unused-ignore]
        import tokenizers

        self.name = name
        self._pooling = _pooling(files.pooling)
        tokenizer = tokenizers.Tokenizer.from_file(files.tokenizer)
        tokenizer.padding = None
        tokenizer.truncation = tokenizers.Truncation(max_length=MAX_TOKENS)
        self._tokenizer = tokenizer.compile()

        options = onnxruntime.SessionOptions()
        # By default it starts a thread for each of the host's cores, whatever a container may use.
        options.intra_op_num_threads = 1
        options.log_severity_level = 4  # its errors reach the user as exceptions
        self._session = onnxruntime.InferenceSession(
            files.network, options, providers=["CPUExecutionProvider"]
        )
        self._inputs = [each.name for each in self._session.get_inputs()]
        outputs = [each.name for each in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
        if self._output == "logits":
            raise ValueError("it gives scores for classes or words, not an embedding")

        # The longest input, so that a model which cannot take it fails here and not in service.
        self.dimensions = len(quantise(self._embed("a " * MAX_TOKENS)))
        self.identity = _digest(files, self._pooling)

    @classmethod
    def open(
        cls, name_or_folder: str | os.PathLike[str], on_progress: Progress | None = None
    ) -> Self:
        """Load a folder, or a Hugging Face repository given as OWNER/NAME or OWNER/NAME@REVISION.

        A repository is downloaded once. `on_progress` gets a line for a log before each file.
        """
        name = os.fspath(name_or_folder)
        for library in _LIBRARIES:
            if importlib.util.find_spec(library) is None:
                raise StreamnbError(needs_extra("an encoder", "encoder"))
        files = find_files(name, on_progress or (lambda line: None))
        try:
            return cls(name, files)
        except Exception as error:  # onnxruntime's errors have no narrower base in common
            cause = " ".join(str(error).split())
            raise StreamnbError(
                f"cannot use {name} as a sentence encoder ({cause}): check that its files in "
                f"{files.tokenizer.parent} are whole, or choose another"
            ) from error

    def encode_one(self, text: str) -> bytes | None:
        """None for a text that is blank.

        Each text is run alone. An int8 model scales its numbers by the whole batch, so a text's
        vector would depend on its neighbours.
        """
        embedding = self._embed(beginning) if (beginning := _beginning(text)) else np.zeros(0)
        # A text for which the model has no answer is still classified by its words.
        return quantise(embedding) if embedding.any() and np.isfinite(embedding).all() else None

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self.name, self.identity)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """It never changes, so the copies that river makes of a classifier can share it."""
        return self

    def __repr__(self) -> str:
        return f"Encoder.open({self.name!r})"

    def _embed(self, text: str) -> NDArray[Any]:
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        if not ids.size:
            return np.zeros(0)
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        inputs = {name: known[name] for name in self._inputs if name in known}
        output = self._session.run([self._output], inputs)[0][0]
        return np.asarray(output if output.ndim == 1 else _POOLINGS[self._pooling](output))


def _reopen(name: str, identity: str) -> Encoder:
    encoder = Encoder.open(name)
    if encoder.identity != identity:
        raise StreamnbError(
            f"the encoder {name} has changed since this model was saved: put its old files back"
        )
    return encoder


def _beginning(text: str) -> str:
    """As much of a text as can matter, without the lone surrogates that a tokenizer refuses."""
    words = text.split(maxsplit=MAX_TOKENS)[:MAX_TOKENS]
    return " ".join(words)[:MAX_CHARACTERS].encode("utf-8", "ignore").decode()


def _pooling(config_file: Path | None) -> str:
    """How the tokens' vectors become one. Most encoders take the mean, and many do not say so."""
    if config_file is None:
        return "mean_tokens"
    config = json.loads(config_file.read_bytes())
    prefix = "pooling_mode_"
    modes = [key.removeprefix(prefix) for key in config if key.startswith(prefix) and config[key]]
    if "pooling_mode" in config:
        mode = str(config["pooling_mode"])
        modes = [_NEWER_POOLING_NAMES.get(mode, mode)]
    if len(modes) != 1 or modes[0] not in _POOLINGS:
        raise ValueError(f"its pooling is {modes}, and must be one of {', '.join(_POOLINGS)}")
    return str(modes[0])


def _digest(files: EncoderFiles, pooling: str) -> str:
    """Identities are stored in the log: a change here would make every worker refuse its name."""
    digest = hashlib.sha256(f"{pooling} {MAX_TOKENS}".encode())
    for path in (files.tokenizer, files.network, *files.weights):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]

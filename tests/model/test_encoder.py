"""The sentence encoder, on a real model from Hugging Face and on a stand-in for the hub."""

import copy
import json
import os
import pickle
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from streamnb.errors import StreamnbError
from streamnb.model.encoder import Encoder
from streamnb.model.encoder_files import find_files

NAME = "Xenova/all-MiniLM-L6-v2"
TEXTS = ["I want my money back", "please refund this order", "the parcel has not come", "退款"]
OPEN = """
import sys
from streamnb.errors import StreamnbError
from streamnb.model.encoder import Encoder
for name in sys.argv[1:]:
    try:
        print(Encoder.open(name, print).identity)
    except StreamnbError as error:
        print(error)
"""


@pytest.fixture(scope="module")
def encoder():
    return Encoder.open(NAME)


@pytest.fixture
def folder(encoder, tmp_path):
    files = find_files(NAME, print)
    (tmp_path / "tokenizer.json").symlink_to(files.tokenizer)
    (tmp_path / "model.onnx").symlink_to(files.network)
    return tmp_path


@pytest.fixture
def no_hub():
    """An address of our own at which nothing answers."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound.getsockname()[1]}"


def set_pooling(folder, **config):
    (folder / "1_Pooling").mkdir(exist_ok=True)
    (folder / "1_Pooling/config.json").write_text(json.dumps(config))


def cosine(one, other):
    one, other = (np.frombuffer(vector, np.int8).astype(float) for vector in (one, other))
    return one @ other / np.linalg.norm(one) / np.linalg.norm(other)


def opened_elsewhere(*names, **settings):
    """In a process of its own, because the hub's library reads its settings on import."""
    environment = os.environ | {name: str(value) for name, value in settings.items()}
    command = [sys.executable, "-c", OPEN, *names]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert "%|" not in done.stderr, "a progress bar was drawn where there is no terminal"
    return done.stdout.splitlines()


def test_texts_that_mean_the_same_are_near_with_no_word_in_common(encoder):
    money, refund, parcel, _ = map(encoder.encode_one, TEXTS)
    assert len(money) == encoder.dimensions == 384
    assert cosine(money, refund) > cosine(money, parcel) + 0.15


def test_a_blank_text_has_no_vector_and_a_broken_one_has(encoder):
    assert list(map(encoder.encode_one, ["", " \n\xa0", "\ud83d"])) == [None] * 3
    assert encoder.encode_one("hello\ud83d") == encoder.encode_one("hello")
    assert encoder.encode_one("\0") != encoder.encode_one("hello")


def test_only_the_start_of_a_long_text_counts(encoder):
    start = "where is my parcel? " * 40
    padded, endless = " " * 100_000 + start, start + "refund" * 40_000
    assert encoder.encode_one(padded) == encoder.encode_one(endless) == encoder.encode_one(start)


def test_a_folder_of_the_same_files_is_the_same_encoder(encoder, folder):
    local = Encoder.open(folder)
    assert local.identity == encoder.identity == "38442a497c926e1c"
    assert all(local.encode_one(text) == encoder.encode_one(text) for text in TEXTS)


def test_pooling_is_as_the_config_says_and_part_of_the_identity(encoder, folder):
    set_pooling(folder, pooling_mode_mean_tokens=True, pooling_mode_cls_token=False)
    assert Encoder.open(folder).identity == encoder.identity
    set_pooling(folder, pooling_mode_mean_tokens=False, pooling_mode_cls_token=True)
    first_token = Encoder.open(folder)
    assert first_token.identity != encoder.identity
    assert cosine(first_token.encode_one(TEXTS[0]), encoder.encode_one(TEXTS[0])) < 0.9
    set_pooling(folder, pooling_mode="cls")
    assert Encoder.open(folder).identity == first_token.identity
    set_pooling(folder, pooling_mode_weightedmean_tokens=True)
    with pytest.raises(StreamnbError, match=r"its pooling is .*weightedmean"):
        Encoder.open(folder)


def test_a_pickle_opens_it_again_and_refuses_one_that_has_changed(folder):
    local = Encoder.open(folder)
    saved = pickle.dumps(local)
    assert pickle.loads(saved).encode_one(TEXTS[0]) == local.encode_one(TEXTS[0])
    assert copy.deepcopy(local) is local
    set_pooling(folder, pooling_mode="max")
    with pytest.raises(StreamnbError, match="has changed since this model was saved"):
        pickle.loads(saved)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("model.onnx", None, "has no model.onnx"),
        ("tokenizer.json", None, "has no tokenizer.json"),
        ("model.onnx", "version https://git-lfs.github.com/spec/v1", "files in .* are whole"),
        ("tokenizer.json", "{", "files in .* are whole"),
    ],
)
def test_a_missing_or_damaged_file_is_a_one_line_error(folder, file, content, message):
    (folder / file).unlink()
    if content:
        (folder / file).write_text(content)
    with pytest.raises(StreamnbError, match=message) as caught:
        Encoder.open(folder)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("name", ["", "/no/such/folder", "./missing", "two words"])
def test_what_can_be_neither_a_folder_nor_a_name_is_refused(name):
    with pytest.raises(StreamnbError, match="neither a folder nor a name"):
        Encoder.open(name)


def test_without_its_libraries_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    message = r"needs the encoder extra; in streamnb's folder, run pip install '\.\[encoder\]'"
    with pytest.raises(StreamnbError, match=message):
        Encoder.open(NAME)


@pytest.mark.slow
def test_it_downloads_once_and_then_needs_no_network(encoder, tmp_path, no_hub):
    [refusal] = opened_elsewhere(NAME, HF_HUB_CACHE=tmp_path, HF_HUB_OFFLINE=1)
    assert refusal.startswith(f"cannot download the encoder {NAME}") and "a folder" in refusal
    *progress, identity = opened_elsewhere(NAME, HF_HUB_CACHE=tmp_path)
    assert progress[-1] == f"downloading onnx/model_quantized.onnx of {NAME} (23.0 MB)"
    assert identity == encoder.identity
    assert opened_elsewhere(NAME, HF_HUB_CACHE=tmp_path, HF_ENDPOINT=no_hub) == [identity]


@pytest.mark.slow
def test_a_wrong_name_and_a_repository_with_no_onnx_file_are_told_apart(tmp_path):
    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            files = ("tokenizer.json", "model.safetensors")
            listing = [{"type": "file", "path": file, "size": 1, "oid": "0"} for file in files]
            exists = "/ours/torch-only/" in self.path
            self.send_response(200 if exists else 404)
            self.end_headers()
            self.wfile.write(json.dumps(listing if exists else {}).encode())

    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        settings = {"HF_HUB_CACHE": tmp_path, "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}"}
        wrong, no_onnx = opened_elsewhere("ours/misspelt", "ours/torch-only", **settings)
        hub.shutdown()
    assert "(HTTP 404): check the name" in wrong
    assert "has no model.onnx" in no_onnx and "optimum-cli" in no_onnx

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import streamnb
from streamnb.errors import StreamnbError
from streamnb.model.features import extract
from streamnb.model.naive_bayes import NaiveBayes
from streamnb.model.settings import ModelSettings
from tests.model.strategies import KINDS, model_of, probabilities, state_of

LEARNT = [
    ("Win £900 now!", {"plan": "free"}, "spam"),
    ("请帮我退款 ขอคืนเงิน", {"plan": "paid"}, "ham"),
    ("winner, 退款", None, "spam"),
]


@pytest.mark.parametrize("kind", KINDS)
def test_a_snapshot_is_a_copy(kind):
    model = model_of(kind, LEARNT)
    before, (meta, arrays) = state_of(model), model.snapshot()
    model.learn(extract("win more"), "spam")
    model.learn(extract("a new class"), "other")
    assert state_of(NaiveBayes.restore(model.settings, meta, arrays)) == before


def test_a_snapshot_that_does_not_fit_is_refused():
    model = model_of("adaptive", LEARNT)
    meta, arrays = model.snapshot()
    with pytest.raises(ValueError, match="other model settings"):
        NaiveBayes.restore(ModelSettings(max_features=5), meta, arrays)
    with pytest.raises(ValueError, match="damaged"):
        NaiveBayes.restore(model.settings, meta, arrays | {"cell_label": arrays["cell_label"] + 9})
    with pytest.raises(StreamnbError, match="newer streamnb"):
        NaiveBayes.restore(model.settings, meta | {"format": meta["format"] + 1}, arrays)


@pytest.mark.slow
def test_another_process_with_nowhere_to_cache_gives_the_same_bits(tmp_path):
    # Files stand where numba would make its folders, which also stops root.
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(streamnb.__file__).parent, tmp_path / "streamnb", ignore=ignore)
    for package in (tmp_path / "streamnb" / "model").rglob("__init__.py"):
        blocked = package.with_name("__pycache__")
        blocked.touch()
    program = f"""
import streamnb
assert streamnb.__file__.startswith({str(tmp_path)!r})
model = streamnb.AdaptiveNB()
for text, features, label in {LEARNT!a}:
    model.learn_one({{"text": text, **(features or {{}})}}, label)
print(model.predict_proba_one("win")["spam"].hex())
"""
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    environment = os.environ | places | {"PYTHONHASHSEED": "7"}
    printed = subprocess.check_output(
        [sys.executable, "-c", program], cwd=tmp_path, env=environment
    )
    assert (
        float.fromhex(printed.decode())
        == probabilities(model_of("adaptive", LEARNT), "win")["spam"]
    )

"""The scores, thresholds and drift of a tags output, through the service's own pipeline."""

import json
import random
from contextlib import closing

import msgspec
import pytest

from streamnb.engine.join.learner import Learner
from streamnb.engine.join.seen_index import SeenIndex
from streamnb.engine.output import Output, SizeLimits
from streamnb.engine.pipeline import Codecs, Pipeline
from streamnb.engine.quality.scorecard import Scorecard
from streamnb.engine.records.decoding import Decoder
from streamnb.engine.state.ledger import Ledger
from streamnb.engine.state.model_state import ModelState, SavedState
from streamnb.engine.state.specs import new_spec
from streamnb.model.settings import ModelSettings
from streamnb.service.observe.quality import quality_values
from streamnb.service.settings import Settings
from streamnb.wire import Record

TAGS = ("card", "fee", "loan", "pin")
FILLER = [f"w{letter}x{other}" for letter in "abcd" for other in "abcde"]


def stream(count, seed=0):
    """Each message names its tags. One that says "perhaps" loses each of them half the time."""
    chance = random.Random(seed)
    for _ in range(count):
        named, is_vague = chance.sample(TAGS, chance.randrange(3)), chance.random() < 0.3
        words = [*named, *chance.sample(FILLER, 4), *["perhaps"] * is_vague]
        chance.shuffle(words)
        yield " ".join(words), [tag for tag in named if not is_vague or chance.random() < 0.5]


class Service:
    def __init__(self, **given):
        settings = Settings(tags_field=("tags",), **given).engine
        codecs = Codecs(Decoder(settings.records), msgspec.json.Encoder().encode)
        self._pipeline, self._offset = Pipeline(settings, SizeLimits(), codecs), 0
        self._ledger, self._index = Ledger(None), SeenIndex(None)
        state = ModelState(new_spec("test", ModelSettings()), self._ledger, settings.quality_window)
        self.learner = Learner(state, self._index, settings, SizeLimits(), None)

    def play(self, rows, *, review=False):
        """Each answer beside the true tags. With `review`, only those asked for are given."""
        played = []
        for text, tags in rows:
            id = f"m{self._offset}"
            [(_, value, _)] = self._send({"id": id, "text": text}, False).predictions
            answer = json.loads(value)["outputs"]["tags"]
            if not review or answer["uncertain"] or answer.get("audit"):
                assert not self._send({"id": id, "tags": tags}, True).dead_letters
            played.append((answer, set(tags)))
        return played

    def close(self):
        self._ledger.close()
        self._index.close()

    def _send(self, value, is_feedback):
        self._offset += 1
        record, output = Record("", 0, self._offset, 0, None, json.dumps(value).encode()), Output()
        record.is_feedback = is_feedback
        self._pipeline.serve_and_learn([record], self.learner, output, 0)
        return output


def share_right(played):
    return sum(set(answer["labels"]) == tags for answer, tags in played) / len(played)


def certain(played):
    return [each for each in played if not each[0]["uncertain"]]


def test_tags_are_right_as_a_whole_and_have_an_f1_each():
    card = Scorecard()
    for label, predicted in [(("a", "b"), ("a",)), (("a",), ("a", "c")), ((), ()), ((), ())]:
        card.score(0, label, predicted, 0.5, 0.5)
    assert (card.accuracy, card.majority_baseline) == (0.5, 0.5)
    assert (card.micro_f1, card.macro_f1) == pytest.approx((2 / 3, 1 / 3))
    assert card.confusions() == [("a, b", "a", 1), ("a", "a, c", 1)]


def test_the_figures_are_those_of_the_answers_and_survive_a_checkpoint():
    with closing(Service(quality_window=300)) as service:
        played = service.play(stream(600))[-300:]
        report, (saved, arrays) = service.learner.report("tags"), service.learner.state.snapshot()
    hits = sum(len(tags & set(answer["labels"])) for answer, tags in played)
    cases = sum(len(tags) + len(answer["labels"]) for answer, tags in played)
    assert report.scorecard.micro_f1 == pytest.approx(2 * hits / cases)
    values = quality_values(report, "log")
    assert values["accuracy_ratio"] == pytest.approx(share_right(played))
    assert values["precision_ratio"].keys() == values["recall_ratio"].keys() == set(TAGS)
    saved = msgspec.json.decode(msgspec.json.encode(saved), type=SavedState)
    restored = ModelState.restore(saved, arrays, None, 300).outputs["tags"].scoreboard
    assert restored.latest() == report.scores


@pytest.mark.slow
def test_a_target_holds_for_whole_answers_when_only_those_asked_for_are_labelled():
    with closing(Service(target_precision=("0.95",))) as service:
        played = service.play(stream(2000), review=True)[1000:]
        reported = service.learner.report("tags").accuracy.right
    assert share_right(played) < 0.9
    assert share_right(certain(played)) > 0.94
    assert len(certain(played)) > 0.5 * len(played)
    assert reported == pytest.approx(share_right(played), abs=0.05)


@pytest.mark.slow
def test_a_target_for_one_tag_holds_back_only_the_answers_that_have_it():
    with closing(Service(target_precision=("tags:fee=0.95",), min_confidence=0.0)) as service:
        played = service.play(stream(2000))[1000:]
    fee = [each for each in played if "fee" in each[0]["labels"]]
    others = [each for each in played if each not in fee]
    assert share_right(fee) < 0.9
    assert share_right(certain(fee)) > 0.93
    assert len(certain(fee)) > 0.3 * len(fee)
    assert len(certain(others)) > 0.9 * len(others)


def test_a_change_of_tags_is_drift_even_beside_a_tag_that_always_applies():
    with closing(Service()) as service:
        scoring = service.learner.state.outputs["tags"].scoring
        service.play((text, ["all", *tags]) for text, tags in stream(800))
        assert not scoring.drift_events
        moved = [(x, ["all", *(TAGS[TAGS.index(t) - 1] for t in y)]) for x, y in stream(500, 1)]
        assert share_right(service.play(moved)[300:]) > 0.7
        assert scoring.drift_events == 1

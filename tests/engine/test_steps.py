"""Where a batch ends changes nothing: a long one gives what its records give one at a time."""

import random
from contextlib import closing
from datetime import timedelta

import msgspec
import pytest

from streamnb.engine.join.learner import Learner
from streamnb.engine.offline import OfflineService
from streamnb.engine.output import Output, SizeLimits
from streamnb.engine.pipeline import Pipeline
from streamnb.model.settings import ModelSettings
from streamnb.service.settings import Settings
from streamnb.wire import Record
from tests.support.synonyms import SynonymEncoder

WORDS = {"billing": "refund fee card", "delivery": "parcel late van", "login": "password lock app"}
SWAPPED = {"billing": "delivery", "delivery": "login", "login": "billing"}
MESSAGES = 1_500


def traffic():
    """Carried labels, feedback, corrections, a class that comes and goes, and a change."""
    chance, truths = random.Random(0), []
    for number in range(MESSAGES):
        subject = chance.choice(list(WORDS))
        words = WORDS[subject].split() * 3 + " ".join(WORDS.values()).split()
        truths.append(subject if number < MESSAGES * 0.6 else SWAPPED[subject])
        message = {"id": str(number), "text": " ".join(chance.sample(words, 4))}
        message |= {"shop": str(chance.randrange(1 + number // 100)), "tags": None}
        if chance.random() < 0.4:
            message |= {"label": truths[-1], "tags": [truths[-1]]}
        yield message, False
        earlier = max(0, number - chance.randrange(30))
        if chance.random() < 0.3:
            label = chance.choices([truths[earlier], "Rare", "rare", None], [30, 1, 1, 4])[0]
            source = chance.choices(["desk", "llm:one"], [9, 1])[0]
            yield {"id": str(earlier), "label": label, "source": source}, True


def played(settings, size):
    records = [
        Record("", 0, at, at, value["id"].encode(), msgspec.json.encode(value), None, is_feedback)
        for at, (value, is_feedback) in enumerate(traffic())
    ]
    pipeline, output = Pipeline(settings.engine, SizeLimits()), Output()
    encode = SynonymEncoder("test/one").encode_one if settings.encoder else None
    model = ModelSettings(**settings.model_choices)
    with closing(OfflineService(settings.engine, model, encode)) as service:
        while records:
            output.load = 0
            del records[: pipeline.serve_and_learn(records[:size], service.learner, output, 0)]
        saved, arrays = service.learner.state.snapshot()
    output.load = 0
    return vars(output), saved, {name: array.tobytes() for name, array in arrays.items()}


@pytest.mark.parametrize(
    "given",
    [
        {},
        {"max_classes": 3, "explain": 2},
        {"target_precision": ("0.9",)},
        {"assume_right_after": timedelta(minutes=1)},
        {"decisions_topic": "decided", "target_precision": ("0.9",)},
        {"tenant_field": "shop"},
        {"label_field": ["label"], "tags_field": ["tags"]},
        {"encoder": "test/one"},
    ],
    ids=lambda given: "+".join(given) or "defaults",
)
def test_a_long_batch_gives_what_its_records_give_one_at_a_time(given):
    settings = Settings(**given)

    output, *state = played(settings, 10_000)

    assert (output, *state) == played(settings, 1)
    assert len(output["predictions"]) == MESSAGES
    assert output["feedback"]["corrected"] or output["reasons"]["too_many_classes"]
    assert output["feedback"]["taken_back"]
    assert output["thresholds"] or "target_precision" not in given
    assert output["drift_events"] or given


@pytest.mark.parametrize("size", [1, 10])
def test_which_of_two_spellings_takes_a_third_does_not_depend_on_the_batch(size):
    apart = Settings(fold_label_case=False).engine
    with closing(OfflineService(apart, ModelSettings())) as service:
        for number, label in enumerate(["spam", "spam", "Spam"]):
            service.label(str(number), label, "buy now")
        folding, output = Settings().engine, Output()
        learner = Learner(service.learner.state, service.learner.index, folding, SizeLimits())
        values = ({"text": "win", "label": label} for label in ["Spam"] * 3 + ["SPAM"])
        records = [Record("", 0, n, 0, None, msgspec.json.encode(x)) for n, x in enumerate(values)]
        pipeline = Pipeline(folding, SizeLimits())
        while records:
            del records[: pipeline.serve_and_learn(records[:size], learner, output, 0)]

    assert output.lessons[-1].label == "spam"

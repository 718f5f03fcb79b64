"""What numbers, spellings and an encoder are for, measured through the whole model."""

import pytest

from benchmarks import datasets, features, meaning
from benchmarks.measures import accuracy
from streamnb.model.encoder import Encoder


@pytest.mark.parametrize(
    ("table", "least"),
    [("ImageSegments", 88), ("Bananas", 68), ("Phishing", 91), ("amount > 150", 95)],
)
def test_it_learns_from_the_sizes_of_numbers(table, least):
    assert features.accuracy_on(features.TABLES[table]()) >= least


def test_no_disguise_gets_more_spam_through(data_dir):
    caught = features.spam_caught(datasets.load(data_dir, "sms_spam"))
    assert min(caught[disguise] for disguise in features.DISGUISES) == caught["none"] >= 135


@pytest.mark.slow
def test_with_few_labels_both_together_beat_the_counts_and_the_encoder(data_dir):
    rows = datasets.load(data_dir, "banking77")[:1_000]
    vectors = meaning.encoded(Encoder.open(meaning.ENCODER), "banking77", rows, None)
    scores = {who: accuracy(answers, rows) for who, answers in meaning.runs(rows, vectors).items()}
    both = scores.pop(meaning.WITH_ENCODER)
    assert both > max(scores.values()) and both > scores[meaning.COUNTS_ALONE] + 8

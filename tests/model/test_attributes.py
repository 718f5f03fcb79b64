"""Attribute values are folded as text is, lists are several values, and numbers have a size."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb.model.features.attributes import FRACTION_BITS, fold_attributes, is_band


def value_of(spelling):
    [value] = [value for name, value in fold_attributes({"x": spelling}) if not is_band(name)]
    return value


def bands_of(spelling):
    return [value for name, value in fold_attributes({"x": spelling}) if is_band(name)]


def shared_bands(one, other):
    return sum(a == b for a, b in zip(bands_of(one), bands_of(other), strict=True))


@pytest.mark.parametrize(
    "spellings",
    [
        ["free", "Free", " free\t", "ＦＲＥＥ", "fr\u200bee"],
        ["café au lait", "CAFE\u0301  au\xa0lait"],
        ["1", "1.0", "1.", "+1", " 1 ", "1e0", "10E-1", "١"],
        ["0", "-0", "0.00", "0e9"],
        ["0.5", ".5", "0,5", "5e-1"],
        ["-1234.5", "-1,234.50", "−1 234,5", "-1.234,50", "-1'234.5", "-1.2345e+03"],
        ["1234000", "1,234,000", "1.234e6"],
        ["$5", "$5.00", "$ 5"],
    ],
    ids=lambda spellings: spellings[0],
)
def test_spellings_of_one_value_give_the_same_pairs(spellings):
    assert value_of(spellings[0]) == spellings[0].encode()
    for spelling in spellings[1:]:
        assert fold_attributes({"x": spelling}) == fold_attributes({"x": spellings[0]}), spelling


@pytest.mark.parametrize(
    ("one", "other"),
    [("01234", "1234"), ("90210", "90211"), ("1" * 30, "1" * 29 + "2"), ("$5", "5€"), ("5%", "5")],
)
def test_numbers_of_one_size_can_still_be_different_values(one, other):
    assert value_of(one) != value_of(other)
    assert bands_of(one) == bands_of(other) != []


def test_nearer_numbers_share_more_bands():
    shared = [shared_bands("150", other) for other in ("150.2", "151", "158", "190", "400", "9000")]
    assert shared == [7, 6, 5, 3, 1, 0]
    assert shared_bands("150", "-150") == shared_bands("0", "0.001") == 0


@given(st.floats(-1e300, 1e300).filter(bool))
def test_a_number_lies_in_each_of_its_bands(number):
    bands = bands_of(repr(number))
    assert len(bands) == len(FRACTION_BITS)
    for band in bands:
        low, high = map(float, band.split(b".."))
        slack = abs(number) * 1e-5  # the ends are written with six digits
        assert low - slack <= number <= high + slack
    assert float(value_of(repr(number))) == number


@pytest.mark.parametrize(
    "value",
    [
        "",
        "-",
        ".",
        "$",
        "e5",
        "nan",
        "inf",
        "1_000",
        "1.2.3",
        "2026-01-02",
        "1e999",
        "1e99999999",
        "9" * 5000,
    ],
    ids=lambda value: value[:12],
)
def test_anything_else_is_only_a_value(value):
    assert fold_attributes({"x": value}) == [(b"x", value.encode())]


def test_a_list_is_its_distinct_values_in_any_order():
    assert fold_attributes({"tags": ["b", "A", "a"]}) == [(b"tags", b"a"), (b"tags", b"b")]
    assert fold_attributes({"tags": ["7"]}) == fold_attributes({"tags": "7"})
    assert fold_attributes({"tags": []}) == []


@given(st.dictionaries(st.text(), st.text() | st.floats().map(str), max_size=3))
def test_pairs_never_hold_the_bytes_that_frame_them(attributes):
    pairs = fold_attributes(attributes)
    assert not {0xFE, 0xFF} & set(b"".join(name + value for name, value in pairs))
    assert {name.decode("utf-8", "ignore") for name, _ in pairs} == set(attributes)
    assert sum(not is_band(name) for name, _ in pairs) == len(attributes)


def test_a_full_stop_after_a_word_makes_no_other_value():
    assert fold_attributes({"plan": "Pro."}) == [(b"plan", b"pro")]

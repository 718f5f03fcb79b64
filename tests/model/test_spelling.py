"""Spellings that a reader sees as one word fold to the same bytes, and different words do not."""

import hashlib
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb.model.features.spelling import characters, fold, folding, respelling, spelt_out

SAME = {
    "capitals": ("FREE Straße", "free strasse"),
    "full width": ("ＦＲＥＥ", "free"),
    "mathematical letters": ("𝐟𝐫𝐞𝐞", "free"),
    "small capitals": ("ꜰʀᴇᴇ", "free"),
    "boxed letters": ("🅵🆁🅴🅴", "free"),
    "decomposed": ("cafe\u0301", "café"),
    "Turkish capitals": ("FIRSATI İÇİN", "fırsatı için"),
    "Turkish, decomposed": ("I\u0307ZMI\u0307R", "izmir"),
    "Greek final sigma": ("ΟΔΟΣ", "οδος"),
    "Arabic vowel marks": ("مَجَّانًا", "مجانا"),
    "tatweel": ("مجـــانا", "مجانا"),
    "Arabic presentation forms": ("ﻣﺠﺎﻧﺎ", "مجانا"),
    "Persian keyboard": ("کیف", "كيف"),
    "Persian half space": ("می\u200cخواهم", "میخواهم"),
    "Hebrew points": ("שָׁלוֹם", "שלום"),
    "digits": ("٠٨٠٠ ๑๒ ४२", "0800 12 42"),
    "apostrophe": ("don’t", "don't"),
    "emoji presentation": ("❤\ufe0f", "❤"),
    "Thai word breaks": ("อาหาร\u200bอร่อย\u200bมาก\u200bเลย", "อาหารอร่อยมากเลย"),
    "Khmer word breaks": ("ខ្ញុំ\u200bស្រលាញ់\u200bអ្នក", "ខ្ញុំស្រលាញ់អ្នក"),
    "Thai mark typed twice": ("ไม่่่", "ไม่"),
    "abbreviation": ("the U.S.A today", "the usa today"),
}
DISGUISES = {
    "zero-width space": ("a fr\u200bee prize", "a free prize"),
    "between all letters": ("f\u200br\u200be\u200be", "free"),
    "in one long word": ("congratu\u200blations", "congratulations"),
    "in place of spaces": ("claim\u200byour\u200bprize\u200bnow", "claim your prize now"),
    "invisible times": ("бес\u2062платно", "бесплатно"),
    "dots": ("a f.r.e.e prize", "a free prize"),
    "dots to the end": ("F.R.E.E. entry", "free. entry"),
    "dashes": ("f-r-e-e", "free"),
    "stars": ("f**r**e**e", "free"),
    "bullets": ("c•a•f•é", "café"),
    "spaces": ("get f r e e cash", "get free cash"),
    "dots and spaces": ("f. r. e. e cash", "free cash"),
    "every word": ("g.o t.o c.l.a.i.m a p.r.i.z.e", "go to claim a prize"),
    "every word spaced": ("w i n  y o u r  c a s h", "win  your  cash"),
    "Cyrillic spelt out": ("с.к.и.д.к.а", "скидка"),
    "Chinese spelt out": ("免*费*领*取", "免费领取"),
    "Korean spelt out": ("무.료.상.담", "무료상담"),
    "struck through": ("f̶r̶e̶e̶", "free"),
    "underlined accents": ("v̲i̲ệ̲t̲", "việt"),
    "stacked marks": ("f\u0351\u0300r\u0301e\u0316\u0317\u0352e café", "free café"),
    "another script's marks": ("fr\u0e49ee", "free"),
    "Cyrillic in Latin": ("fr\u0435\u0435 \u0412ank", "free bank"),
    "Greek in Latin": ("\u03bfffer", "offer"),
    "Latin in Cyrillic": ("\u0431ec\u043f\u043ba\u0442\u043do", "бесплатно"),
    "a whole word replaced": ("fr\u0435\u0435 \u0441\u043e\u0440\u0443 win", "free copy win"),
    "several at once": ("F.\u200bR.\u0415.E", "free"),
}
# Each is in its folded form already.
UNTOUCHED = [
    *["कम काम कीम क़लम हिन्दी", "ไม่ ไม้ ไม ที่นี่", "ma má mà mả mã mạ việt người", "かき がき ぱき"],
    *["ọ̀rẹ́ ẹ̀kọ́", "schön schon", "мой мои всё", "سأل سال آمن", "한국어", "བསྒྲུབས", "မြို့", "a ≠ b"],
    *["u r a star", "it's a b c", "i'm a u", "e.g. this", "1.2.3.4", "t.co/ab", "a-list x-ray"],
    *["10 μg of it", "сор и мусор", "купил iphone", "iphoneом", "\ud83d", ""],
]
PIECES = [
    *"afeIİ.- '1\u0435\u0431\u03bf\u0585ก่้ม免가か\u3099\uff9e\u0f73\u0627\u064e\u0640\u0654",
    *"\u200b\u2062\u034f\u0301\u0323\u0307\u0336\u0338\u0345\u0351=é😡\U0001fae8\U000e0100\ud83d",
]
texts = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)


@pytest.mark.parametrize(("one", "other"), SAME.values(), ids=SAME)
def test_ordinary_variants_are_one_spelling_and_no_disguise(one, other):
    assert fold(one) == fold(other) == (fold(other)[0], False)


@pytest.mark.parametrize(("disguised", "plain"), DISGUISES.values(), ids=DISGUISES)
def test_a_disguise_is_removed_and_reported(disguised, plain):
    assert fold(disguised) == (plain.encode(), True)
    assert fold(plain) == (plain.encode(), False)


def test_every_default_ignorable_inside_a_word_goes():
    ignorables = characters.members("ignorable")
    assert len(ignorables) == 4174  # as Unicode counts them
    assert {fold(f"fr{each}ee") for each in ignorables} == {(b"free", True)}


@pytest.mark.parametrize("text", UNTOUCHED, ids=ascii)
def test_marks_and_letters_that_make_other_words_stay(text):
    composed = unicodedata.normalize("NFC", text)
    assert fold(text) == (composed.encode("utf-8", "surrogatepass"), False)


@given(texts)
def test_the_unicode_form_does_not_matter(text):
    text = text.replace("\u200b", "")  # whether it stands for a space depends on the text's length
    composed, decomposed = (unicodedata.normalize(form, text) for form in ("NFC", "NFD"))
    assert fold(composed)[0] == fold(decomposed)[0]


@given(texts)
def test_the_survey_skips_only_steps_that_would_change_nothing(text):
    folded = fold(text)
    everything = respelling.UNASSIGNED | respelling.COMPOSES | respelling.ODD_MARKS

    def with_every_step(text):
        data, found = respelling.respell(text)
        return data, found | everything

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(folding, "respell", with_every_step)
        patch.setattr(spelt_out, "_compiled", lambda: lambda data: True)
        assert fold(text) == folded


def test_no_plain_form_outgrows_the_room_for_it():
    forms, starts = respelling._FORMS, respelling._STARTS
    sizes = 1 + np.searchsorted([0x80, 0x800, 0x10000], np.arange(0x110000), "right")
    ends = np.append(0, np.cumsum(sizes[forms]))[starts]
    assert max(np.diff(ends) / sizes[: len(starts) - 1]) == respelling._GROWTH


def test_characters_after_unicode_14_never_reach_pythons_own_tables(monkeypatch):
    # From Unicode 15 on, the first has a decomposition. From 16 on, the second has a lower case.
    newer, seen, normalize = "\U0001e030\ua7cb", [], unicodedata.normalize
    monkeypatch.setattr(unicodedata, "normalize", lambda f, s: seen.append(s) or normalize(f, s))
    assert fold(f"É{newer}É") == (f"é{newer}é".encode(), False)
    assert seen and not set(newer) & set("".join(seen))


@pytest.mark.parametrize(
    "unit", ["\u0f73", "\u0301\u0316", "\u0e48\u0e38\u034f", "\u0e48\u0e38\u0640", "\uff9e\u0f71"]
)
def test_normalising_never_meets_a_long_run_of_marks(monkeypatch, unit):
    longest, normalize = [], unicodedata.normalize

    def watched(form, text):
        marks = "".join(
            "m" if unicodedata.combining(normalize("NFKD", c)[0]) else " " for c in text
        )
        longest.append(max(map(len, marks.split()), default=0))
        return normalize(form, text)

    monkeypatch.setattr(unicodedata, "normalize", watched)
    fold("ก" + unit * 500)
    assert 0 < max(longest) <= 30


def test_the_folding_of_every_character_is_frozen():
    points = [*range(0x20000), *range(0x2F800, 0x2FA20), *range(0xE0000, 0xE0200)]
    digest = hashlib.sha256(characters.major_categories().tobytes())
    for start in range(0, len(points), 64):
        digest.update(fold(" ab".join(map(chr, points[start : start + 64])))[0])
    assert digest.hexdigest()[:16] == "c8da581719490d9b"

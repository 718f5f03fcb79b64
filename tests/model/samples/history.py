"""The tickets that the stored pickles learnt. What is stored depends on every line here."""

import random

LEARNT_TICKETS = 300
# Rule 1 spelt some of these differently, and kept apart some that are now one word.
WORDS = {
    "billing": ["refund", "Invoice", "charged", "don’t", "ödeme", "FATURASI", "faturası", "退款"],
    "delivery": ["parcel", "late", "courier", "کیف", "مَرْحَبًا", "kargısı", "包裹", "ขนส่ง"],
    "access": ["password", "locked", "ＬＯＧＩＮ", "log\u200bin", "code", "٤٢", "密码", "😡"],
}
PLANS = {"billing": ["Paid", "PAID "], "delivery": ["Free", "free"], "access": ["Trial", 3.0]}


def _pick(chance, items):
    # Only `random()` is promised to give the same numbers in every version of Python.
    return items[int(chance.random() * len(items))]


def tickets():
    chance, rows = random.Random(0), []
    for _ in range(LEARNT_TICKETS + 1_000):
        team = _pick(chance, ["billing"] * 5 + ["delivery"] * 3 + ["access"])
        about = [team if chance.random() < 0.5 else _pick(chance, list(WORDS)) for _ in range(5)]
        text = " ".join(_pick(chance, WORDS[each]) for each in about[1:])
        rows.append(({"text": text, "plan": _pick(chance, PLANS[about[0]])}, team))
    return rows

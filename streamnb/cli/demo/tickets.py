"""Generated support tickets in English and Chinese, each labelled with the team that takes it.

Halfway through, a reorganisation moves three of the six subjects to other teams. The words stay
the same and their meaning changes: a drift that only labels can reveal.
"""

import itertools
import random
from collections.abc import Iterator
from typing import NamedTuple

from streamnb.cli.files.row import Row

CHANGE = "refund, login and damage tickets now go to other teams"

# Subject: its team before the change, and after.
_TEAMS = {
    "refund": ("billing", "shipping"),
    "invoice": ("billing", "billing"),
    "late": ("shipping", "shipping"),
    "damage": ("shipping", "billing"),
    "login": ("accounts", "technical"),
    "crash": ("technical", "technical"),
}
NEW_SUBJECT = "vouchers"  # it comes only after the labelled traffic, for the user to teach
_CHINESE_SHARE = 0.4
_TWO_SUBJECTS_SHARE = 0.12  # these have no sure answer, so accuracy stays short of 100%


class _Language(NamedTuple):
    space: str
    openings: tuple[str, ...]
    closings: tuple[str, ...]
    things: tuple[str, ...]
    days: tuple[str, ...]
    subjects: dict[str, tuple[str, ...]]


_ENGLISH = _Language(
    " ",
    ("", "", "Hi.", "Hello!", "Good morning.", "Second time asking.", "Sorry to bother you."),
    ("", "", "Thanks.", "Please help!", "It's urgent.", "Any news?", "Order {number}.", "😞"),
    ("kettle", "desk lamp", "backpack", "keyboard", "teapot", "monitor", "bike pump", "blender"),
    ("yesterday", "on Monday", "last week", "this morning", "{days} days ago"),
    {
        "refund": (
            "I'd like my money back for the {thing}.",
            "I returned the {thing} {day} and have no refund yet.",
            "How do I send back a {thing} I don't need?",
            "Please cancel the {thing} and refund me.",
        ),
        "invoice": (
            "My card was charged twice {day}.",
            "The invoice for the {thing} has the wrong tax.",
            "Could you email a receipt for the {thing}?",
            "There is a fee of ${days} on my bill that I don't recognise.",
        ),
        "late": (
            "My {thing} was due {day} and hasn't come.",
            "Tracking for parcel {number} stopped {day}.",
            "The courier never rang the bell.",
            "When will the {thing} be dispatched?",
        ),
        "damage": (
            "The {thing} arrived cracked.",
            "The box was crushed and the {thing} is dented.",
            "I unpacked the {thing} {day} and a part is broken.",
            "The packaging was soaked through.",
        ),
        "login": (
            "I can't sign in with my password.",
            "The verification code never reaches my phone.",
            "My account was locked {day}.",
            "The reset link says that it has expired.",
        ),
        "crash": (
            "The app crashes when I open the {thing} page.",
            "Search has shown error {number} since the update.",
            "The site froze {day} and went blank.",
            "Photos don't load in the app.",
        ),
        NEW_SUBJECT: (
            "Can I use a gift voucher for the {thing}?",
            "How long is a gift voucher valid?",
            "Where do I buy a gift voucher?",
        ),
    },
)

_CHINESE = _Language(
    "",
    ("", "", "你好，", "客服在吗？", "打扰一下，", "第二次来问了，"),
    ("", "", "谢谢。", "请尽快处理！", "比较着急。", "有消息吗？", "订单号{number}。", "🙏"),
    ("水壶", "台灯", "背包", "键盘", "茶壶", "显示器", "打气筒", "榨汁机"),
    ("昨天", "周一", "上周", "今天早上", "{days}天前"),
    {
        "refund": (
            "这个{thing}我不想要了，能退钱吗？",
            "{thing}{day}已经寄回，退款还没到账。",
            "{thing}怎么办理退货？",
            "请取消{thing}的订单并退款。",
        ),
        "invoice": (
            "我的卡{day}被重复扣费了。",
            "{thing}的发票抬头开错了。",
            "能把{thing}的收据发到邮箱吗？",
            "账单上多了{days}元手续费。",
        ),
        "late": (
            "{thing}本该{day}送到，现在还没来。",
            "快递{number}的物流一直没更新。",
            "快递员没有打电话就走了。",
            "{thing}什么时候发货？",
        ),
        "damage": (
            "{thing}收到时已经裂了。",
            "箱子被压扁，{thing}也变形了。",
            "{day}拆开{thing}，发现零件是坏的。",
            "外包装全都湿透了。",
        ),
        "login": (
            "密码没错却登录不上。",
            "手机一直收不到验证码。",
            "我的账号{day}被锁定了。",
            "重置密码的链接提示已过期。",
        ),
        "crash": (
            "一打开{thing}的页面，应用就闪退。",
            "升级以后搜索总是报错{number}。",
            "网站{day}卡住，然后白屏了。",
            "应用里的图片加载不出来。",
        ),
        NEW_SUBJECT: ("买{thing}能用优惠券吗？", "优惠券多久有效？", "在哪里领优惠券？"),
    },
)


def tickets(id_prefix: str, change_every: int) -> Iterator[Row]:
    """An endless stream, the same each time, whose teams switch after each `change_every` rows."""
    chance = random.Random(0)
    for index in itertools.count():
        language = _CHINESE if chance.random() < _CHINESE_SHARE else _ENGLISH
        subjects = chance.sample(list(_TEAMS), 2 if chance.random() < _TWO_SUBJECTS_SHARE else 1)
        text = _text(language, subjects, chance)
        team = _TEAMS[chance.choice(subjects)][index // change_every % 2]
        yield Row(index + 1, f"{id_prefix}-{index + 1}", text, {}, team)


def unlabelled_tickets(id_prefix: str) -> Iterator[Row]:
    """An endless stream, in which every other ticket is on the new subject."""
    chance = random.Random(1)
    for index in itertools.count():
        language = _CHINESE if chance.random() < _CHINESE_SHARE else _ENGLISH
        text = _text(language, [chance.choice(list(_TEAMS)) if index % 2 else NEW_SUBJECT], chance)
        yield Row(index + 1, f"{id_prefix}-{index + 1}", text, {}, None)


def _text(language: _Language, subjects: list[str], chance: random.Random) -> str:
    parts = [
        chance.choice(language.openings),
        *(chance.choice(language.subjects[subject]) for subject in subjects),
        chance.choice(language.closings),
    ]
    days = chance.randint(2, 30)
    return language.space.join(filter(None, parts)).format(
        thing=chance.choice(language.things),
        day=chance.choice(language.days).format(days=days),
        days=days,
        number=chance.randint(1000, 99999),
    )

"""A consumer group of static members.

As in Kafka, a rebalance ends when every member has joined it or expired, and until then the old
generation may still commit.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from streamnb.transport.base import Assignment
from tests.support.simulated_kafka.log import Topic


@dataclass(eq=False)
class Member:
    instance_id: str
    expires: float
    partitions: frozenset[int] = frozenset()
    assignment_epoch: int = 0
    has_rejoined: bool = False
    is_fenced: bool = False
    member_id: str = ""


class Token(NamedTuple):
    group: "Group"
    member: Member
    generation: int


class Group:
    def __init__(self, name: str, topic: Topic, sticky: bool, epochs: Iterator[int]) -> None:
        self.name = name
        self.topic = topic
        self.sticky = sticky
        self.members: dict[str, Member] = {}
        self.generation = 0
        self.is_rebalancing = False
        self._partitions_shared = 0
        self._epochs = epochs

    def admit(self, instance_id: str, expires: float) -> Member:
        """A known instance takes its former self's place, with no rebalance."""
        member = Member(instance_id, expires, assignment_epoch=next(self._epochs))
        member.member_id = f"{instance_id}-{member.assignment_epoch}"
        if former := self.members.get(instance_id):
            former.is_fenced = True
            member.partitions = former.partitions
        else:
            self.is_rebalancing = True
        self.members[instance_id] = member
        return member

    def holds(self, member: Member) -> bool:
        return self.members.get(member.instance_id) is member

    def accepts(self, token: Token) -> bool:
        return self.holds(token.member) and token.generation == self.generation

    def take_part(self, member: Member) -> Assignment | None:
        if self._partitions_shared != len(self.topic.logs):
            self.is_rebalancing = True
        if self.is_rebalancing:
            member.has_rejoined = True
            self._finish_rebalance()
        if self.is_rebalancing:
            return None
        return Assignment(
            member.partitions,
            member.assignment_epoch,
            Token(self, member, self.generation),
            member.member_id,
        )

    def expire(self, now: float) -> None:
        for member in [member for member in self.members.values() if member.expires <= now]:
            del self.members[member.instance_id]
            self.is_rebalancing = True
        if self.is_rebalancing:
            self._finish_rebalance()

    def _finish_rebalance(self) -> None:
        members = [self.members[instance_id] for instance_id in sorted(self.members)]
        if not all(member.has_rejoined for member in members):
            return
        self.generation += 1
        self._partitions_shared = len(self.topic.logs)
        self.is_rebalancing = False
        if not members:
            return
        assign = _sticky_shares if self.sticky else _range_shares
        for member, share in zip(members, assign(members, self._partitions_shared), strict=True):
            if not self.sticky or share != member.partitions:
                member.assignment_epoch = next(self._epochs)
            member.partitions = share
            member.has_rejoined = False


def _range_shares(members: list[Member], partitions: int) -> list[frozenset[int]]:
    each, extra = divmod(partitions, len(members))
    bounds = [rank * each + min(rank, extra) for rank in range(len(members) + 1)]
    return [frozenset(range(bounds[rank], bounds[rank + 1])) for rank in range(len(members))]


def _sticky_shares(members: list[Member], partitions: int) -> list[frozenset[int]]:
    shares = [set(member.partitions) for member in members]
    for partition in sorted(set(range(partitions)).difference(*shares)):
        min(shares, key=len).add(partition)
    while len(largest := max(shares, key=len)) > len(smallest := min(shares, key=len)) + 1:
        smallest.add(moved := max(largest))
        largest.remove(moved)
    return [frozenset(share) for share in shares]

import math
import time

import pytest

from streamnb.errors import StreamnbError, TransientError
from streamnb.transport.base import GroupOffsets, IdentityTakenError, Member
from tests.contract.rig import CLIENTS, settle, until

STICKY = pytest.mark.parametrize("sticky", [False, True], ids=["range", "sticky"])


def test_range_members_share_the_partitions_and_start_a_new_assignment_epoch(rig):
    topic = rig.topic(partitions=5)
    first = rig.join(topic, "a")
    (alone,) = settle([first], 5)

    a, b = settle([first, rig.join(topic, "b")], 5)

    assert (a.partitions, b.partitions) == ({0, 1, 2}, {3, 4})
    assert a.epoch != alone.epoch
    assert rig.transport.unowned(rig.name, topic) == set()
    rig.writer().commit({}, [GroupOffsets(a, topic, {0: 1})])
    assert rig.committed(topic) == {0: 1}


def test_members_joining_move_neither_a_sticky_partition_nor_its_assignment_epoch(rig):
    topic = rig.topic()
    members = [rig.join(topic, "m", sticky=True)]
    (alone,) = settle(members, 1)

    members += [rig.join(topic, instance, sticky=True) for instance in "az"]
    holder, *_ = settle(members, 1)

    assert (holder.partitions, holder.epoch) == ({0}, alone.epoch)
    rig.writer().commit({}, [GroupOffsets(holder, topic, {0: 7})])
    assert rig.committed(topic) == {0: 7}


@STICKY
def test_a_member_that_restarts_has_its_partitions_back_with_no_rebalance(rig, sticky):
    topic = rig.topic(partitions=2)
    patient = rig.connect(session_timeout=60)
    members = [rig.join(topic, instance, sticky=sticky, transport=patient) for instance in "ab"]
    before, bystander = settle(members, 2)

    members[0].close()
    after = until(rig.join(topic, "a", sticky=sticky, transport=patient).poll)

    assert after.partitions == before.partitions
    assert after.epoch != before.epoch
    assert members[1].poll() == bystander
    with pytest.raises(TransientError):
        rig.writer().commit({}, [GroupOffsets(before, topic, {min(before.partitions): 1})])


@STICKY
def test_partitions_move_on_from_a_member_that_does_not_come_back(rig, sticky):
    topic = rig.topic()
    gone = rig.join(topic, "a", sticky=sticky, transport=rig.connect(session_timeout=1.5))
    settle([gone], 1)
    heir = rig.join(topic, "b", sticky=sticky)
    _, waiting = settle([gone, heir], 1)

    gone.close()
    (inherited,) = settle([heir], 1)

    assert waiting.partitions == set()
    assert inherited.epoch != waiting.epoch


def test_a_second_process_with_the_same_identity_stops_the_first(rig):
    topic = rig.topic()
    first = rig.join(topic, "twin")
    settle([first], 1)
    settle([rig.join(topic, "twin")], 1)

    with pytest.raises(StreamnbError, match="state directory") as caught:
        until(lambda: first.poll() and False)

    assert isinstance(caught.value, IdentityTakenError)
    assert caught.value.seconds_since_outage == math.inf


@pytest.mark.parametrize("rig", CLIENTS, indirect=True)
def test_a_fenced_member_says_how_long_ago_its_client_lost_a_connection(rig):
    topic = rig.topic()
    first = rig.join(topic, "twin")
    settle([first], 1)
    # The broker is shared with other tests, so it cannot be stopped.
    watcher = first._watch if hasattr(first, "_watch") else first._consumer._manager
    watcher.last_outage = time.monotonic() - 1_000
    settle([rig.join(topic, "twin")], 1)

    with pytest.raises(IdentityTakenError) as caught:
        until(lambda: first.poll() and False)

    assert 1_000 <= caught.value.seconds_since_outage < 2_000


@STICKY
def test_any_member_can_force_a_rebalance(rig, sticky):
    topic = rig.topic()
    leader = rig.join(topic, "a", sticky=sticky)
    settle([leader], 1)
    follower = rig.join(topic, "b", sticky=sticky)
    before, _ = settle([leader, follower], 1)

    follower.rejoin()
    until(lambda: [follower.poll(), leader.poll()][1] not in (None, before))

    with pytest.raises(TransientError, match="rebalanced"):
        rig.writer().commit({}, [GroupOffsets(before, topic, {0: 1})])


def test_added_partitions_are_noticed_even_by_a_leader_that_has_restarted(rig):
    topic = rig.topic()
    former = rig.join(topic)
    settle([former], 1)
    former.close()
    member = rig.join(topic)
    (before,) = settle([member], 1)

    rig.add_partitions(topic, 3)
    until(lambda: rig.transport.unowned(rig.name, topic) == {1, 2})
    (after,) = settle([member], 3)

    assert after.epoch != before.epoch
    rig.publish(topic, b"new", partition=2)
    assert [record.partition for record in rig.read_all(topic)] == [2]


def test_a_group_that_nobody_has_joined_leaves_nothing_unowned(rig):
    assert rig.transport.unowned(rig.name, rig.topic()) == set()


def test_a_group_that_nobody_has_joined_has_no_members(rig):
    assert rig.transport.members(rig.name) == []


@STICKY
def test_members_are_listed_under_the_ids_that_they_know_even_in_mid_rebalance(rig, sticky):
    topic = rig.topic(partitions=2)
    first = rig.join(topic, "a-1", sticky=sticky)
    (alone,) = settle([first], 2)
    assert rig.transport.members(rig.name) == [Member(alone.member_id, "127.0.0.1")]

    # The first member is not polled, so the rebalance that the second one starts cannot end.
    second = rig.join(topic, "b", sticky=sticky)
    until(lambda: [second.poll(), len(rig.transport.members(rig.name))][1] == 2)
    during = rig.transport.members(rig.name)
    a, b = settle([first, second], 2)

    assert {each.member_id for each in during} == {a.member_id, b.member_id}


def test_a_member_that_restarts_has_another_member_id(rig):
    topic = rig.topic()
    former = rig.join(topic)
    before = until(former.poll)
    former.close()

    after = until(rig.join(topic).poll)

    assert after.member_id != before.member_id
    assert [each.member_id for each in rig.transport.members(rig.name)] == [after.member_id]

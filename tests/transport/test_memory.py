"""The demo's transport passes the contract's tests that need no second worker and no broker."""

import pytest

from streamnb.transport.memory import MemoryTransport
from tests.contract import test_reading, test_topics, test_transactions
from tests.contract.rig import Rig


class MemoryRig(Rig):
    def connect(self):
        return MemoryTransport()


@pytest.mark.parametrize(
    "test",
    [
        test_reading.test_a_record_comes_back_as_it_was_sent,
        test_reading.test_keys_go_where_javas_producer_would_put_them,
        test_reading.test_a_poll_keeps_to_its_limit_and_positions_follow_what_it_returned,
        test_reading.test_polls_that_never_wait_still_deliver,
        test_reading.test_a_poll_returns_with_the_first_records_not_at_its_timeout,
        test_reading.test_assigning_again_drops_what_was_prefetched,
        test_topics.test_trimming_moves_the_start_of_one_partition,
        test_transactions.test_one_commit_holds_several_topics_and_the_offsets_of_two_groups,
        test_transactions.test_offsets_can_be_committed_with_no_records,
    ],
)
def test_the_contract(test, name):
    with MemoryRig("memory", name) as rig:
        test(rig)

"""What the simulated cluster would do."""

from dataclasses import dataclass

from streamnb.transport.base import TopicInfo
from tests.support.simulated_kafka.log import BROKER_DEFAULTS
from tests.support.simulated_kafka.state import State

_ACLS = {"describe": "DescribeConfigs", "read": "Read", "trim": "Delete", "write": "Write"}


@dataclass
class SimulatedSurvey:
    state: State

    def topic_defaults(self, topic: str) -> TopicInfo:
        self.state.authorise(topic, "create")
        return TopicInfo(1, BROKER_DEFAULTS, self.state.default_replicas)

    def rights(self, topic: str) -> frozenset[str] | None:
        if topic not in self.state.topics:
            return None
        denied = self.state.denied
        return frozenset(acl for verb, acl in _ACLS.items() if (verb, topic) not in denied)

    def check_transactions(self, transactional_id: str) -> None:
        """This cluster always has them."""

    def close(self) -> None:
        """There is no connection to drop."""

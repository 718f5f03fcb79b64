"""The embedded broker, set up in ways that only tests and benchmarks need."""

from streamnb.broker import Broker
from streamnb.broker.ports import LOOPBACK, free_port
from streamnb.broker.properties import server_properties

# Extra values for these lists join the broker's own, which it cannot run without.
LISTS = ("listeners", "advertised.listeners", "listener.security.protocol.map")


class CustomBroker(Broker):
    """With more listeners, SCRAM users (name to password) or the jars of another release.

    The nodes of one cluster share a `cluster_id`, and each needs a fixed `controller_port`.
    """

    def __init__(
        self,
        directory,
        properties,
        *,
        scram_users=None,
        cluster_id=None,
        controller_port=None,
        jars=None,
    ):
        port = free_port()
        own = server_properties(directory, port, controller_port or free_port(), {})
        merged = {key: own[key] for key in (*LISTS, "controller.quorum.voters")} | properties
        merged |= {key: f"{own[key]},{properties[key]}" for key in LISTS if key in properties}
        for listener in merged["listeners"].split(","):
            assert f"://{LOOPBACK}:" in listener, f"tests listen on loopback only: {listener}"
        super().__init__(directory, port, merged)
        self._scram_users, self._cluster_id, self._jars = scram_users or {}, cluster_id, jars

    def _class_path(self):
        return self._jars or super()._class_path()

    def _format_options(self):
        shared = self._cluster_id and [f"--cluster-id={self._cluster_id}"]
        return (shared or super()._format_options()) + [
            f"--add-scram={mechanism}=[name={name},password={password}]"
            for name, password in self._scram_users.items()
            for mechanism in ("SCRAM-SHA-256", "SCRAM-SHA-512")
        ]

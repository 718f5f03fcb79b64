"""What a worker finds out at its start, and keeps through every recovery."""

from dataclasses import dataclass

from streamnb.engine.output import SizeLimits
from streamnb.engine.pipeline import Codecs
from streamnb.service.clock import Clock
from streamnb.service.pace import Pace
from streamnb.service.settings import Settings
from streamnb.service.state.checkpointer import Checkpointer
from streamnb.service.state.directory import StateDirectory
from streamnb.service.state.encoders import Encoders
from streamnb.service.state.snapshots import SnapshotTopic
from streamnb.transport.base import Transport


@dataclass(frozen=True, kw_only=True)
class WorkerContext:
    settings: Settings
    transport: Transport
    directory: StateDirectory
    cluster_id: str
    limits: SizeLimits
    clock: Clock
    pace: Pace
    codecs: Codecs
    encoders: Encoders
    checkpointer: Checkpointer
    snapshots: SnapshotTopic

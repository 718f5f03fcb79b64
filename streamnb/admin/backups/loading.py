"""A backup or a checkpoint as a model in this process."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from streamnb.admin.backups.file import MAGIC, Backup
from streamnb.admin.inspection import output_named
from streamnb.engine.log.spec import ModelSpec
from streamnb.engine.state.model_state import ModelState
from streamnb.engine.state.replay import replayed
from streamnb.errors import StreamnbError
from streamnb.model.tags import TagModel
from streamnb.service.state import checkpoint_files
from streamnb.service.state.checkpoint_files import Checkpoint, latest_checkpoint, parse_checkpoint
from streamnb.service.state.encoders import check_identity, open_encoder

if TYPE_CHECKING:
    from streamnb.model.classifiers import AdaptiveNB, TextbookNB
    from streamnb.model.encoder import Encoder
    from streamnb.model.tags_classifier import TagsNB


class Loaded(NamedTuple):
    name: str
    state: ModelState  # it can predict, but has no ledger to follow a log with


def load(
    path: str | os.PathLike[str],
    *,
    encoder: str | None = None,
    output: str | None = None,
    tenant: str | None = None,
) -> "AdaptiveNB | TextbookNB | TagsNB":
    """A backup, a checkpoint or a state directory, as a river classifier.

    It gives the answers that the service gave then, and can go on learning in memory. `encoder`
    is where to find the model's encoder, if that is not where the service found it. `output` names
    one but the first. With a `tenant`, every example is taken to be that tenant's.
    """
    from streamnb.model.classifiers import wrap
    from streamnb.model.tags_classifier import wrap_tags

    state = load_state(Path(path)).state
    model, found = output_named(state, output).model, encoder_of(state.spec, encoder)
    classifier = wrap_tags(model, found) if isinstance(model, TagModel) else wrap(model, found)
    classifier.tenant = tenant
    return classifier


def load_state(path: Path) -> Loaded:
    try:
        if path.is_dir():
            return from_checkpoint(latest_checkpoint(path))
        with path.open("rb") as file:
            start = file.read(len(MAGIC))
            content = start + file.read() if start == checkpoint_files.MAGIC else None
            if start == MAGIC:
                return _replay(Backup(file, path))
    except OSError as error:
        raise StreamnbError(f"cannot read {path} ({error.strerror}); check the path") from None
    if content is None:
        raise StreamnbError(
            f"{path} is neither a backup nor a checkpoint; `streamnb backup FILE` writes one"
        )
    if (checkpoint := parse_checkpoint(path, content)) is None:
        raise StreamnbError(f"{path} is cut short or was changed; copy it again, or use another")
    loaded = from_checkpoint(checkpoint)
    if not loaded.state.is_complete:
        raise StreamnbError(f"{path} holds half a replay; use a file named checkpoint-N.snb")
    return loaded


def from_checkpoint(checkpoint: Checkpoint) -> Loaded:
    return Loaded(checkpoint.header.name, checkpoint.restore())


def encoder_of(spec: ModelSpec, name_or_folder: str | None) -> "Encoder | None":
    """The encoder that the model learnt with, if it has one."""
    if spec.encoder is None:
        if name_or_folder:
            raise StreamnbError("the model learnt without an encoder, so it cannot use one")
        return None
    encoder = open_encoder(name_or_folder or spec.encoder.name)
    check_identity(encoder, spec.encoder)
    return encoder


def _replay(backup: Backup) -> Loaded:
    with replayed(backup.header.spec, backup.records()) as state:
        return Loaded(backup.header.name, state)

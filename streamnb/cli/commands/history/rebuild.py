"""`streamnb rebuild`: relearn every lesson under new model settings."""

from collections.abc import Callable

import click
import msgspec

from streamnb.admin.history import History
from streamnb.admin.requests import relearn
from streamnb.cli.commands.model.inspect import describe_settings
from streamnb.cli.options import with_settings
from streamnb.cli.publishing import connected
from streamnb.cli.report.challenger import print_challenge
from streamnb.cli.terminal import progress, say, warn
from streamnb.engine.log.seen import Request
from streamnb.engine.log.spec import EncoderSpec, ModelSpec
from streamnb.errors import StreamnbError
from streamnb.service.settings import Settings


@click.command()
@click.option(
    "--dry-run",
    is_flag=True,
    help="Print the accuracy with these settings beside today's, and change nothing.",
)
@with_settings("name", "kafka", "model", "meaning")
def command(settings: Settings, dry_run: bool) -> None:
    """Relearn everything under new model settings.

    Every running worker follows. A model setting that is not given keeps its present value.
    """
    request = Request(model_choices=settings.model_choices)
    with connected(settings) as transport:
        if dry_run or settings.encoder:
            with progress("Reading the lessons"):
                history = History(settings, transport)
            encode = None
            if settings.encoder:
                request.encoder, encode = _added_encoder(settings.encoder, history.spec)
            if dry_run:
                print_challenge(history, request, encode)
                say("Nothing was changed.")
                return
        with progress("Relearning") as show:
            spec = relearn(settings, transport, request, show)
    if request.encoder and not spec.encoder:
        raise StreamnbError(
            f"the learner could not add the encoder {request.encoder.name}; its log says why"
        )
    say(f"Rebuilt {settings.name} with {describe_settings(msgspec.structs.asdict(spec.settings))}.")
    if spec.encoder:
        say(f"Its encoder is {spec.encoder.name}.")
    say(f"The model version is {spec.version}.")


def _added_encoder(
    name: str, spec: ModelSpec
) -> tuple[EncoderSpec | None, Callable[[str], bytes | None] | None]:
    """Nothing if the model has this encoder already."""
    from streamnb.model.encoder import Encoder
    from streamnb.service.state.encoders import check_identity

    encoder = Encoder.open(name, warn)
    if spec.encoder:
        check_identity(encoder, spec.encoder)
        return None, None
    return EncoderSpec(encoder.name, encoder.identity), encoder.encode_one

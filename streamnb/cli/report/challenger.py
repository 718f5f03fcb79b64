"""What a dry run prints: the accuracy with a change, beside today's."""

from collections.abc import Callable

from streamnb.admin.history import History
from streamnb.cli.terminal import count, progress, say
from streamnb.engine.log.seen import Request


def print_challenge(
    history: History, request: Request, encode: Callable[[str], bytes | None] | None = None
) -> None:
    from streamnb.admin.challenger import challenge

    with progress("Replaying with and without the change") as show:
        found = challenge(history, request, lambda share: show(share, 1), encode)
    if found is None:
        say(
            "The accuracy cannot be compared: no label that would stay came after the change."
            " Try again once others have labelled more messages."
        )
        return
    gain, verdict = found.candidate - found.today, found.verdict
    say(f"Accuracy on the same {count(found.labels, 'recent label')}, each predicted, then learnt:")
    say(f"  today            {found.today:.1%}")
    say(f"  with the change  {found.candidate:.1%}")
    say(f"  difference       {100 * gain:+.1f} ± {100 * found.margin:.1f} points: {verdict}")
    if found.is_of_mistakes:
        say(
            "These labels contradict far more predictions than their confidence allows. If people "
            "label only mistakes, any other model looks better on them: set --audit-share, and "
            "have the audited messages labelled."
        )

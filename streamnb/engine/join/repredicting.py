"""The learner's part of `repredict`: a revised prediction wherever today's answer is another."""

from msgspec.structs import replace

from streamnb.engine.join.join import Join
from streamnb.engine.log.lessons import Envelope, Served
from streamnb.engine.log.seen import Repredict, Repredicted, Seen
from streamnb.engine.output import ENCODING_LOAD
from streamnb.engine.predicting.predictor import Predictor
from streamnb.engine.state.renames import renamed_served


def repredict(request: Repredict, join: Join, predictor: Predictor) -> None:
    learner, output = join.learner, join.output
    state, counts = learner.state, Repredicted(request.request_id, len(request.ids))
    join.log.steps.run()
    for id in request.ids:
        states, versions = join.log.label_states(id), join.messages.versions(id)
        labelled = {name for name, held in states.items() if held.label is not None}
        unlabelled = learner.settings.records.outputs.keys() - labelled
        if not (versions and unlabelled):
            continue
        counts.unlabelled += 1
        # Of an edited message, the last version is the one that a consumer has.
        last = max(reversed(versions), key=lambda version: version.time)
        again = replace(last, served=None, others=None)
        prediction = predictor.answer(again, state, learner.encode)
        output.load += ENCODING_LOAD * (again.vector != last.vector)
        served = {name: held.served for name, held in states.items() if held.served} | last.latest
        before = {k: renamed_served(x, state.spec.renames, k) for k, x in served.items()}
        now = {name: each for name, each in again.by_output.items() if name in unlabelled}
        if not (changed := [x for name, x in now.items() if _has_changed(before.get(name), x)]):
            continue
        prediction.revised, key = True, last.envelope.key_for(id) if last.envelope else None
        if not predictor.has_room(key, value := predictor.encode(prediction), None):
            output.warnings.append(
                "a revised prediction is too large for its topic, and is left out"
            )
            continue
        counts.revised += 1
        counts.now_certain += any(not each.uncertain for each in changed)
        if not request.is_dry_run:
            output.predictions.append((key, value, None))
            output.load += len(last.text)
            join.revise(_revision(last, now, bool(learner.settings.decisions_topic)))
    output.seen.append(counts)


def _has_changed(before: Served | None, now: Served) -> bool:
    return before is None or (before.answer, before.uncertain) != (now.answer, now.uncertain)


def _revision(last: Seen, now: dict[str, Served], decides: bool) -> Seen:
    envelope = replace(last.envelope or Envelope(), decides=True) if decides else last.envelope
    return replace(last, revised=now, envelope=envelope)

"""river in Quix Streams, exactly once. Its one argument is its settings, as JSON."""

import json
import sys

from quixstreams import Application

from benchmarks.service.peers.classifier import Classifier


def main() -> None:
    settings = json.loads(sys.argv[1])
    app = Application(
        processing_guarantee="exactly-once",
        auto_offset_reset="earliest",
        loglevel="WARNING",
        **settings["application"],
    )
    messages, feedback, predictions = (
        app.topic(settings[role]) for role in ("messages", "feedback", "predictions")
    )
    classifier = Classifier()
    app.dataframe(messages).apply(classifier.predict).to_topic(predictions)
    app.dataframe(feedback).update(classifier.take_feedback)
    app.run()
    classifier.report()


if __name__ == "__main__":
    main()

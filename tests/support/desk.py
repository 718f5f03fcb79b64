"""A help desk in the simulated world: tickets of known classes, and people who label them."""

import json
import random
from contextlib import closing

from streamnb.service.io.reading import read_to_end


class Desk:
    """A ticket's words lean toward its class, so a trained model is right about 87% of the time."""

    def __init__(self, world, classes=4, clarity=0.45):
        self.world, self.chance = world, random.Random(0)
        self.names = [f"team{number}" for number in range(classes)]  # may be changed at any time
        self._clarity, self._sent, self._read = clarity, 0, {}

    def ticket(self):
        topic = self.chance.randrange(len(self.names))
        topics = [
            topic
            if self.chance.random() < self._clarity
            else self.chance.randrange(len(self.names))
            for _ in range(8)
        ]
        words = (f"{chr(97 + each) * 3}{self.chance.choice('uvwxyz')}" for each in topics)
        return " ".join(words), self.names[topic]

    def serve(self, count, suffix=""):
        """The predictions for some new tickets, each with its "truth"."""
        truths, world = {}, self.world
        for _ in range(count):
            self._sent += 1
            text, truths[f"t{self._sent}"] = self.ticket()
            world.message(f"t{self._sent}", text + suffix)
        served = []
        for _ in range(100):
            world.tick()
            with closing(read_to_end(world.client, world.topics.predictions, self._read)) as new:
                for record in new:
                    self._read[record.partition] = record.offset + 1
                    served.append(json.loads(record.value))
            if len(served) == count:
                return [each | {"truth": truths[each["id"]]} for each in served]
        raise AssertionError(f"{len(served)} of {count} tickets were predicted")

    def skip_predictions(self):
        """Pass over those of messages that did not come from the desk."""
        ranges = self.world.client.offset_ranges(self.world.topics.predictions)
        self._read = {partition: span.end for partition, span in ranges.items()}

    def work(self, count, label=None, batch=100):
        """Serve tickets in batches. `label` gives feedback on each: by default, its truth."""
        served = []
        for _ in range(count // batch):
            served += self.serve(batch)
            for prediction in served[-batch:]:
                (label or self.label_all)(prediction)
            self.world.tick()
        return served

    def label_all(self, prediction, source=None):
        self.world.feedback(prediction["id"], prediction["truth"], source=source)

    def review(self, prediction):
        if prediction["uncertain"] or prediction.get("audit"):
            self.label_all(prediction)

    def label_with_a_vandal(self, prediction):
        """Two thirds of the labels come from "vandal", which gets 60% of them wrong."""
        if self.chance.random() > 2 / 3:
            self.label_all(prediction, self.chance.choice(["ann", "bob"]))
            return
        label = prediction["truth"]
        if self.chance.random() < 0.6:
            label = self.names[self.names.index(label) - 1]
        self.world.feedback(prediction["id"], label, source="vandal")


def accuracy(served):
    return sum(each["label"] == each["truth"] for each in served) / len(served)


def certain(served):
    return [each for each in served if not each["uncertain"]]


def coverage(served):
    return len(certain(served)) / len(served)

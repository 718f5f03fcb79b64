"""river in a kafka-python loop, at least once. Its one argument is its settings, as JSON."""

import signal
import sys
import threading

from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from msgspec import json

from benchmarks.service.peers.classifier import Classifier


def main() -> None:
    settings = json.decode(sys.argv[1])
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    messages, predictions = settings["messages"], settings["predictions"]
    consumer = KafkaConsumer(**settings["consumer"])
    # Subscribed, this client now and then polls for ever without joining its group.
    consumer.assign([TopicPartition(topic, 0) for topic in (messages, settings["feedback"])])
    producer = KafkaProducer(**settings["producer"])
    classifier = Classifier()
    while not stop.is_set():
        fetched = consumer.poll(timeout_ms=100, max_records=settings["records_a_poll"])
        for partition, records in fetched.items():
            for record in records:
                value = json.decode(record.value)
                if partition.topic == messages:
                    prediction = json.encode(classifier.predict(value))
                    producer.send(predictions, prediction, key=record.key)
                else:
                    classifier.take_feedback(value)
        if fetched:
            producer.flush()
            consumer.commit()
    classifier.report()
    producer.close()
    consumer.close()


if __name__ == "__main__":
    main()

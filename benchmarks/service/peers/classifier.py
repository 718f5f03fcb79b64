"""The model and the feedback join that both peers use. All of it is in memory."""

import gc

from river import feature_extraction, naive_bayes


class Classifier:
    def __init__(self):
        self._bayes = naive_bayes.MultinomialNB()
        self._model = feature_extraction.BagOfWords() | self._bayes
        self._texts: dict[str, str] = {}
        self._early_labels: dict[str, str] = {}
        # As `streamnb run` does.
        gc.freeze()
        gc.set_threshold(100_000)

    def predict(self, message: dict) -> dict:
        id, text = message["id"], message["text"]
        probabilities = self._model.predict_proba_one(text)
        best = max(probabilities, key=probabilities.get, default=None)
        if label := message.get("label") or self._early_labels.pop(id, None):
            self._model.learn_one(text, label)
        else:
            self._texts[id] = text
        confidence = probabilities.get(best, 0.0)
        return {"id": id, "label": best, "confidence": confidence, "probabilities": probabilities}

    def take_feedback(self, feedback: dict) -> None:
        if (text := self._texts.pop(feedback["id"], None)) is None:
            self._early_labels[feedback["id"]] = feedback["label"]
        else:
            self._model.learn_one(text, feedback["label"])

    def report(self) -> None:
        print(f"learnt {self._bayes.class_counts.total()}", flush=True)

"""The two models in plain Python, worked out afresh from the list of lessons each time.

The folding of text and attributes is the product's own, and has its own tests. There is no
eviction here, and features are tuples rather than hashes.
"""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from streamnb.model.features.attributes import fold_attributes, is_band
from streamnb.model.features.spelling import fold
from tests.model.reference_meaning import ReferenceMeaning
from tests.model.reference_tokens import folded_features

FIRST_WEIGHTS = [0.5, 1, 0.4, 0, 0, 0, 1, 1, 1, 1, 0.25, 1, 1.5]


@dataclass
class Lesson:
    label: str
    words: Counter
    pairs: list
    weight: float
    vector: bytes | None = None
    vector_weight: float = 0.0
    left: float = 1.0  # of its weight, after fading or as a correction


def softmax(scores):
    odds = {label: math.exp(score - max(scores.values())) for label, score in scores.items()}
    return {label: value / sum(odds.values()) for label, value in odds.items()}


class Textbook:
    rich = False

    def __init__(self, alpha):
        self.alpha, self.lessons = alpha, []

    def read(self, text, attributes):
        """How often each text feature occurs, its weight, and the attributes' names and values."""
        data, disguised = fold(text)
        found, spaced = folded_features(data.decode("utf-8", "surrogatepass"), self.rich)
        found += [("disguise",)] * (disguised and self.rich)
        weights = {
            f: 0.75 if spaced.get(f) else 0.5 if f[0] == "short prefix" else 1 for f in found
        }
        pairs = [pair for pair in fold_attributes(attributes) if self.rich or not is_band(pair[0])]
        return Counter(found), weights, pairs

    def count(self):
        self.prior, self.totals, self.words = Counter(), Counter(), defaultdict(Counter)
        self.values = defaultdict(lambda: defaultdict(Counter))  # attribute, value, class
        for lesson in self.lessons:
            self.prior[lesson.label] += lesson.left
            for feature, times in lesson.words.items():
                amount = lesson.weight * lesson.left * (1 if self.rich else times)
                self.words[feature][lesson.label] += amount
                self.totals[lesson.label] += amount
            for name, value in lesson.pairs:
                self.values[name][value][lesson.label] += lesson.weight * lesson.left

    def known(self, pairs):
        return [(name, value) for name, value in pairs if value in self.values.get(name, ())]

    def log_value(self, name, value, label):
        values = self.values[name]
        having = sum(counts[label] for counts in values.values())
        return math.log((values[value][label] + self.alpha) / (having + self.alpha * len(values)))

    def predict(self, text, attributes, vector):
        self.count()
        words, _, pairs = self.read(text, attributes)
        scores = {}
        for label, prior in self.prior.items():
            scores[label] = math.log(prior)
            for feature in words.keys() & self.words.keys():
                smoothed = self.words[feature][label] + self.alpha
                total = self.totals[label] + self.alpha * len(self.words)
                scores[label] += words[feature] * math.log(smoothed / total)
            scores[label] += sum(self.log_value(*pair, label) for pair in self.known(pairs))
        return softmax(scores)

    def learn(self, text, attributes, label, vector):
        words, _, pairs = self.read(text, attributes)
        self.lessons.append(Lesson(label, words, pairs, 1.0))

    def unlearn(self, index):
        return self.lessons.pop(index)

    def fade(self, factor):
        for lesson in self.lessons:
            lesson.left *= factor

    def start_afresh(self):
        pass


class Mix:
    def __init__(self, size):
        self.weights, self.curvature = np.array(FIRST_WEIGHTS[:size]), np.eye(size)

    def probabilities(self, terms, fixed):
        return softmax({label: self.weights @ terms[label] + fixed[label] for label in terms})

    def fit(self, terms, probabilities, truth):
        mean = sum(probabilities[label] * terms[label] for label in terms)
        self.curvature = 0.999 * self.curvature + 0.001 * np.eye(len(mean))
        for label in terms:
            if (share := probabilities[label] + 0.7 * (label == truth)) > 1e-3:
                self.curvature += share / 2 * np.outer(terms[label] - mean, terms[label] - mean)
        self.weights = self.weights + np.linalg.solve(self.curvature, terms[truth] - mean)


class Corrections:
    def __init__(self):
        self.evidence, self.usual, self.excess, self.scaled = [0, 0], 0.6, 0.0, 1.0

    def note(self, confidence, right, mixes):
        """Whether this label is one of a stream of corrections."""
        sure = int(confidence >= 0.8)
        ratio = 1 / 8 if right else (1 - confidence / 8) / max(1 - confidence, 1e-9)
        self.evidence[sure] = min(16, max(0, self.evidence[sure] + min(2.5, math.log(ratio))))
        if max(self.evidence) <= 6:
            self.excess, self.scaled = 0.0, 1.0
            self.usual += (not right) * (confidence - self.usual) / 50
        elif not right and self.excess < 10:
            surer = confidence - self.usual - 0.02
            self.excess = max(0, self.excess + surer - 0.04)
            factor = max(1 - 0.03 * surer, 1 / self.scaled)
            self.scaled *= factor
            for mix in mixes:
                mix.weights = mix.weights * factor
        return self.evidence[sure] > 6 and self.excess < 10


class Adaptive(Textbook):
    rich = True

    def __init__(self, alpha):
        super().__init__(alpha)
        self.meaning = ReferenceMeaning()
        self.start_afresh()

    def start_afresh(self):
        self.counts_alone, self.with_vector = Mix(11), Mix(13)
        self.corrections = Corrections()
        self.runs = defaultdict(Counter)

    def terms(self, text, attributes):
        """For each class, the eleven terms of the counts, and the part of the prior not fitted."""
        self.count()
        words, weights, pairs = self.read(text, attributes)
        known = [feature for feature in words if feature in self.words]
        if {feature[0] for feature in known} <= {"length", "disguise"}:
            known = []
        mean = self.totals.total() / max(1, len(self.prior))
        balance = {c: math.sqrt((mean + 200) / (self.totals[c] + 200)) for c in self.prior}
        totals = {c: self.totals[c] * balance[c] for c in self.prior}
        alpha, smoothing = self.alpha, self.alpha * len(self.words)
        classes, all_totals = len(totals), sum(totals.values())
        portion = {c: (totals[c] + 20) / (all_totals + 20 * classes) for c in totals}
        evidence, all_strength = {label: np.zeros(6) for label in self.prior}, 0.0
        self.shares, strongest = Counter(), Counter()
        for feature in known:
            counts = {c: self.words[feature][c] * balance[c] for c in self.prior}
            total = sum(counts.values())
            weight = weights[feature] * (1 + math.log(words[feature]) / 4)
            purity = sum(n * n for n in counts.values()) / (total * (total + 0.5))
            strength = weight * purity * (1 + total) ** 0.25
            all_strength += strength
            for label, count in counts.items():
                own = 2 * alpha * math.sqrt(classes) * portion[label]
                others, surplus = all_totals - totals[label], count - portion[label] * total
                evidence[label] += [
                    strength * math.log((count + own) / (totals[label] + own * len(self.words))),
                    -strength * math.log((total - count + alpha) / (others + smoothing)),
                    strength * surplus / (total + alpha),
                    strength * 0.07 * surplus / math.sqrt(total + alpha),
                    strength * 0.2 * math.log(totals[label] + 1),
                    weight * 0.6 * math.sqrt(count / (self.prior[label] * balance[label] + 2)),
                ]
                self.shares[label] += strength * count / (total + alpha)
                strongest[label] = max(strongest[label], strength * count / (total + alpha))
        of_text, of_values = sum(map(weights.get, known)), size_of(self.known(pairs))
        strange = (1 - (of_text + of_values) / (sum(weights.values()) + size_of(pairs) or 1)) ** 2
        terms, fixed = {}, {}
        for label in self.prior:
            log_prior, logs = math.log(self.prior[label] + 1), [0.0, 0.0]
            fitted = (1 - strange) * log_prior / (of_text + of_values or 1)
            for name, value in self.known(pairs):
                logs[is_band(name)] += self.log_value(name, value, label)
            shrunk = evidence[label] / math.sqrt(max(all_strength, 1))
            terms[label] = np.array(
                [of_text * fitted, *shrunk, strongest[label], of_values * fitted, *logs]
            )
            fixed[label] = strange * log_prior
        return terms, fixed

    def with_meaning(self, terms, vector):
        meaning = self.meaning.terms(vector) if vector else {}
        return meaning and {c: np.r_[terms[c], meaning.get(c, [0, 0])] for c in terms}

    def predict(self, text, attributes, vector):
        answer = self.held_back(text, attributes, vector)
        singles = list(Counter(lesson.label for lesson in self.lessons).values()).count(1)
        kept = max(0, singles - 2) / (len(self.lessons) + 1)
        return {label: (1 - kept) * p + kept / len(answer) for label, p in answer.items()}

    def held_back(self, text, attributes, vector):
        terms, fixed = self.terms(text, attributes)
        longer = self.with_meaning(terms, vector)
        mix, terms = (self.with_vector, longer) if longer else (self.counts_alone, terms)
        sums = {label: mix.weights @ terms[label] + fixed[label] for label in terms}
        examples = Counter(lesson.label for lesson in self.lessons)
        rival = max((c for c in sums if examples[c] >= 5), key=sums.get, default=None)
        shares = self.shares.total()
        if rival is not None and self.shares[rival] > shares / 2:
            for new in [c for c in sums if examples[c] < 5 and 5 * examples[c] <= examples[rival]]:
                odds = (self.shares[new] + 0.01 * shares) / self.shares[rival]
                beside_text = mix.weights[8:] @ (terms[new] - terms[rival])[8:]
                sums[new] = min(sums[new], sums[rival] + math.log(odds) + beside_text)
        return softmax(sums)

    def learn(self, text, attributes, label, vector):
        answer = self.held_back(text, attributes, vector)
        terms, fixed = self.terms(text, attributes)
        longer, mixes = self.with_meaning(terms, vector), (self.counts_alone, self.with_vector)
        served = mixes[bool(longer)].probabilities(longer or terms, fixed)
        alone = self.counts_alone.probabilities(terms, fixed)
        fits, share, vector_weight = not self.note_label(label) and label in terms, 1.0, 1.0
        if label in terms:
            best = max(sorted(answer), key=lambda c: round(answer[c], 9))
            if self.corrections.note(served[best], best == label, mixes):
                fits, share = False, 0.4
            run, lately = self.runs[label], sum(run["recent"] for run in self.runs.values())
            usual = self.prior[label] / self.prior.total()
            if run["evidence"] > 7.5 and run["recent"] / lately < 0.7 * usual:
                fits, share = True, 1.0
        if longer:
            alone = self.counts_alone.probabilities(terms, fixed)
        if fits:
            self.counts_alone.fit(terms, alone, label)
            if longer:
                vector_weight -= 0.7 * served[label]
                self.with_vector.fit(longer, served, label)
        doubt = 1 - alone.get(label, 0.0)
        words, weights, pairs = self.read(text, attributes)
        size = (
            sum(weights.values()) + size_of(pairs) + size_of({name: 0 for name, _ in pairs}.items())
        )
        weight = self.steady(label, 0.07 + 0.93 * math.sqrt(doubt)) * (40 / (size + 1)) ** 0.4
        self.lessons.append(Lesson(label, words, pairs, weight, vector, vector_weight, share))
        if vector:
            self.meaning.learn(vector, label, vector_weight * share)

    def note_label(self, truth):
        """Whether any class is in a run."""
        lately = sum(run["recent"] for run in self.runs.values())
        usual = max(
            (self.prior[truth] + 1) / (self.prior.total() + 2),
            (self.runs[truth]["recent"] + 1) / (lately + 2),
        )
        for label, run in self.runs.items():
            ratio = (1 - (1 - usual) / 8) / usual if label == truth else 1 / 8
            run["evidence"] = min(12, max(0, run["evidence"] + min(4, math.log(ratio))))
            run["recent"] = 0.9995 * run["recent"] + (label == truth)
        return any(run["evidence"] > 7.5 for run in self.runs.values())

    def steady(self, truth, surprise):
        run, everyone = self.runs[truth], sum(self.runs.values(), Counter())
        if truth not in self.prior:
            return surprise
        if len(self.prior) > 1 and run["evidence"] <= 7.5:
            run.update(mixed=1, surprise=surprise)
            return surprise
        run["in_runs"] += 1
        overall = (everyone["surprise"] + 0.8 * 100) / (everyone["mixed"] + 100)
        usual = (run["surprise"] + 20 * overall) / (run["mixed"] + 20)
        share = run["in_runs"] / (run["in_runs"] + run["mixed"])
        return share * usual + (1 - share) * surprise

    def unlearn(self, index):
        lesson = super().unlearn(index)
        if lesson.vector:
            self.meaning.unlearn(lesson.vector, lesson.label, lesson.vector_weight * lesson.left)
        if all(other.label != lesson.label for other in self.lessons):
            self.runs.pop(lesson.label, None)

    def fade(self, factor):
        super().fade(factor)
        self.meaning.scale(factor)


def size_of(pairs):
    return sum(1 / 7 if is_band(name) else 1 for name, _ in pairs)

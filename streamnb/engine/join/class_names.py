"""From a label as it was spelt to the class that it names."""

from functools import lru_cache

from streamnb.engine.log.lessons import FIRST, Answer, names_in
from streamnb.engine.records.dead_letters import UnusableError
from streamnb.engine.records.labels import class_key, trimmed
from streamnb.engine.settings import EngineSettings
from streamnb.engine.state.model_state import ModelState
from streamnb.engine.state.renames import former_names

_key = lru_cache(4096)(class_key)


class ClassNames:
    def __init__(self, state: ModelState, settings: EngineSettings, output: str = FIRST) -> None:
        self._output = state.output(output, settings.records.outputs.get(output, False))
        self._model, self._fold_case = self._output.model, settings.records.fold_label_case
        self._former, settings = former_names(state.spec.renames, output), settings.of(output)
        self._former_by_key = {self._key(old): new for old, new in self._former.items()}
        self._renames = {self._key(rename.old): rename for rename in state.spec.renames_of(output)}
        allowed = (self._former.get(name, name) for name in settings.classes)
        self._allowed = {self._key(name): trimmed(name) for name in allowed if name}
        self._is_restricted = bool(settings.classes)
        # Of classes that already differ only in spelling, the largest takes new spellings.
        examples = self._model.examples
        self._by_key = {self._key(c): c for c in sorted(examples, key=examples.__getitem__)}

    def resolve(self, label: Answer) -> Answer:
        """Raises `UnusableError` if no class may take it, or one of its tags."""
        if isinstance(label, str) and not self._output.is_tags:
            if self._model.knows(label) and not self._is_restricted:
                return label
            answer: Answer = self._name(label)
        elif isinstance(label, tuple) and self._output.is_tags:
            names = list(map(self._name, label))
            spelt = {self._key(name): name for name in names}  # a new tag may come in two spellings
            knows = self._model.knows
            answer = tuple(sorted({x if knows(x) else spelt[self._key(x)] for x in names}))
        else:
            detail = "tags for an output of classes, or the reverse; see --tags-field"
            raise UnusableError("invalid_label", detail)
        if not self._output.accepts(answer):
            detail = "the model has no room for another class; see --max-classes"
            raise UnusableError("too_many_classes", detail)
        return answer

    def given_as(self, label: Answer) -> tuple[Answer, int] | None:
        """What undoing a rename needs to know of a label that `resolve` took."""
        names, sequences = [], []
        for given in names_in(label):
            name, rename = self._name(given), self._renames.get(key := self._key(given))
            if rename and name != given and (given == rename.old or key != self._key(name)):
                name = rename.old
                sequences.append(rename.sequence)
            names.append(name)
        if not sequences:
            return None
        return names[0] if isinstance(label, str) else tuple(sorted(set(names))), min(sequences)

    def class_of(self, label: str) -> str | None:
        """The class or tag that a setting names, if there may be one."""
        try:
            return self._name(label)
        except UnusableError:
            return None

    def of_targets(self, targets: dict[str, float]) -> dict[str, float]:
        """Targets by today's class names. Of two for one class, the higher holds."""
        by_class: dict[str, float] = {}
        for label, target in targets.items():
            label = self.class_of(label) or label
            by_class[label] = max(target, by_class.get(label, 0))
        return by_class

    def _name(self, label: str) -> str:
        name = label if self._model.knows(label) else self._other_spelling(label)
        if self._is_restricted and self._key(name) not in self._allowed:
            raise UnusableError("unknown_class", "the label is not one of --classes")
        return name

    def _other_spelling(self, label: str) -> str:
        key = self._key(label)
        if (name := self._class_with(key)) is not None:
            return name
        if key in self._former_by_key:
            if (name := self._former.get(label, self._former_by_key[key])) is None:
                detail = "the class was retired; see `streamnb classes retire --undo`"
                raise UnusableError("unknown_class", detail)
            return name
        if not key:
            raise UnusableError("invalid_label", "the label is blank; to take one back, send null")
        return self._allowed.get(key) or trimmed(label)

    def _class_with(self, key: str) -> str | None:
        if key not in self._by_key or not self._model.knows(self._by_key[key]):
            chosen = filter(self._model.knows, self._by_key.values())
            self._by_key = {self._key(c): c for c in (*sorted(self._model.class_names), *chosen)}
        return self._by_key.get(key)

    def _key(self, label: str) -> str:
        return _key(label, self._fold_case)

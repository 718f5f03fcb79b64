"""From the labels in one record to a lesson for each output that they answer."""

from collections.abc import Mapping
from contextlib import suppress

from streamnb.engine.join.class_names import ClassNames
from streamnb.engine.log.lessons import Answer, Label, Lesson
from streamnb.engine.records.dead_letters import UnusableError
from streamnb.engine.records.decoding import unknown_output
from streamnb.engine.settings import EngineSettings
from streamnb.engine.state.ledger import LabelState
from streamnb.engine.state.model_state import ModelState


class Answers:
    def __init__(self, state: ModelState, settings: EngineSettings) -> None:
        self._form = form = settings.records
        self.class_names = {output: ClassNames(state, settings, output) for output in form.outputs}

    def lessons(self, label: Label, states: Mapping[str, LabelState]) -> list[Lesson]:
        """Raises `UnusableError` if any label has no output or no class to go to."""
        lessons = []
        answers = self.news_in(label, states) if label.from_row else label.answers
        if label.origin == "train":
            answers = self._by_output(label)
        for output, given in answers.items():
            if (names := self.class_names.get(output)) is None:
                raise unknown_output(output or label.column or "label", self._form)
            lesson = label.lesson(output, None if given is None else names.resolve(given))
            if given and lesson.label != given:
                lesson.given_as = names.given_as(given)
            lessons.append(lesson)
        return lessons

    def are_usable(self, label: Label) -> bool:
        try:
            self.lessons(label, {})
        except UnusableError:
            return False
        return True

    def news_in(self, label: Label, states: Mapping[str, LabelState]) -> dict[str, Answer | None]:
        """The labels that an update changed in its row. It may have changed only something else."""
        news = {}
        for output, given in label.answers.items():
            last, resolved = states[output].row_label if output in states else None, given
            if given and output in self.class_names:
                with suppress(UnusableError):
                    resolved = self.class_names[output].resolve(given)
            if last not in (given, resolved):
                news[output] = given
        return news

    def _by_output(self, label: Label) -> dict[str, Answer | None]:
        """A command that teaches a file knows its columns, and not which is the first output."""
        found = {}
        for name, answer in label.answers.items():
            output = self._form.output_of_column(name or label.column or "label")
            found[name if output is None else output] = answer
        return found

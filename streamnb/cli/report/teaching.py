"""What a teacher would have cost and decided, among the rows that have its recorded answer."""

from streamnb.cli.files.row import Row
from streamnb.cli.terminal import count, say
from streamnb.engine.log.lessons import Answer


class Teaching:
    def __init__(self) -> None:
        self._rows = self._calls = self._scored = self._decided_right = self._teacher_right = 0

    def see(self, row: Row, predicted: Answer | None, is_asked: bool) -> None:
        if row.teacher is None:
            return
        self._rows, self._calls = self._rows + 1, self._calls + is_asked
        if row.label is not None and not row.repeats_id:
            self._scored += 1
            self._decided_right += (row.teacher if is_asked else predicted) == row.label
            self._teacher_right += row.teacher == row.label

    @property
    def figures(self) -> dict[str, float | None]:
        scored = self._scored
        return {
            "teacher_calls": self._calls,
            "decided_accuracy": self._decided_right / scored if scored else None,
            "teacher_accuracy": self._teacher_right / scored if scored else None,
        }

    def print(self) -> None:
        if self._rows:
            say(f"teacher    {count(self._calls, 'call')} for {count(self._rows, 'row')}")
        if scored := self._scored:
            ours, alone = self._decided_right / scored, self._teacher_right / scored
            say(f"decided    {ours:.2%} are right (the teacher alone: {alone:.2%})")

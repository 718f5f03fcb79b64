"""What a batch has asked of the models and the scoreboards, and has not yet been done.

Python runs several short loops much faster than one long loop, whose branches the processor cannot
remember. So the join only lists what each record needs. The models then take their steps in order,
and the scoreboards theirs. A lone record is a list of one, and where a list ends changes no result.

Until then, a listed prediction is blank and a listed lesson has no receipt. Code that reads either,
or asks a model or a scoreboard, must call `run` first. A step itself must not.
"""

from collections.abc import Callable
from typing import Any

# A function, and its one argument. That is cheaper to make than a closure.
Step = tuple[Callable[[Any], None], Any]


class Steps:
    def __init__(self) -> None:
        self.of_models: list[Step] = []
        self.afterwards: list[Step] = []  # these may read what the models' steps have filled in

    def run(self) -> None:
        for steps in self.of_models, self.afterwards:
            for function, argument in steps:
                function(argument)
            steps.clear()

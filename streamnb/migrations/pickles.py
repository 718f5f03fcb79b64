"""Pickles of earlier releases name modules that are gone. This resolves those names.

Every such pickle imports `streamnb` before it asks for one, and that import registers them. Nothing
else is loaded until one is used, so that the command line still starts without numba.
"""

import sys
from functools import partial
from types import ModuleType, SimpleNamespace
from typing import Any

# Each module that held a `NaiveBayes`, and the learning rule that it followed.
_RULES = {
    "streamnb.model.bayes": 1,
    "streamnb.model.rule1.model": 1,
    "streamnb.model.rule2.model": 2,
}


def register_old_modules() -> None:
    for name, rule in _RULES.items():
        module = sys.modules[name] = ModuleType(name)
        vars(module)["NaiveBayes"] = SimpleNamespace(restore=partial(_restore, rule))


def _restore(rule: int, *stored: Any) -> Any:
    from streamnb.migrations.models import carry_over

    return carry_over(rule, *stored)

"""How a setting is declared."""

from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

T = TypeVar("T")


def setting(group: str, default: T, help: str, **rules: Any) -> T:
    """`rules` may hold `min`, `max` and `secret`, and these:

    `shown` is what None stands for. `format` is the stored format that the setting needs. `local`
    marks one that may differ between workers, in a group whose other settings must not.
    `separator` parts a repeatable setting's values in a variable, if they may hold commas.
    """
    metadata = {"group": group, "help": help, **rules}
    return field(default=default, repr=not rules.get("secret"), metadata=metadata)


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True, kw_only=True)
class SettingsGroup:
    def __post_init__(self) -> None:
        """Each group checks its own settings here, after calling `super()` for the others."""

    def fill(self, kind: type[T], prefix: str = "", **others: Any) -> T:
        """A dataclass, each of whose fields is the setting of that name, unless it is given."""
        names = (each.name for each in fields(kind))  # type: ignore[arg-type]
        own = {name: getattr(self, prefix + name) for name in names if name not in others}
        return kind(**own, **others)

"""The library's warning, and errors that know which parameters they are about."""

from collections.abc import Callable
from typing import Any, NamedTuple


class EvaluationWarning(UserWarning):
    """The values are computed as asked, but may not mean what was intended.

    For example, most test users are cold, or the model was trained on the future.

    Examples
    --------
    >>> import warnings
    >>> from sklearn_receval import EvaluationWarning
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("ignore", EvaluationWarning)  # a cold-start study
    """


class Parameter(NamedTuple):
    """A parameter that a message names, with the value to give it, if any."""

    name: str
    value: Any = None

    def __str__(self) -> str:
        if self.value is None:
            return self.name
        if self.value is ...:
            return f"{self.name}="
        shown = f'"{self.value}"' if isinstance(self.value, str) else self.value
        return f"{self.name}={shown}"


class PythonOnly(str):
    """Advice that only a Python program can follow."""


class ParameterError(ValueError):
    """An error whose arguments, text and `Parameter`s, together make its message.

    The command spells the parameters as its flags.
    """

    @property
    def parameters(self) -> list[str]:
        """The names of the parameters that the error is about."""
        return [part.name for part in self.args if isinstance(part, Parameter)]

    def spell(self, write: Callable[[Any], str]) -> str:
        """Return the message, with each part as `write` gives it."""
        return "".join(map(write, self.args))

    def __str__(self) -> str:
        return self.spell(str)

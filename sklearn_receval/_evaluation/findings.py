"""The per-user record behind an `Evaluation`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sklearn_receval._data.frames import make_frame
from sklearn_receval._evaluation.showing import Pooled
from sklearn_receval._utils.checks import check_choice, suggest
from sklearn_receval._utils.extras import import_extra
from sklearn_receval._utils.statistics import Ratios
from sklearn_receval._utils.typing import Array, Ints
from sklearn_receval.metrics._rows import PerUser

COUNTS = (
    "scored_users",
    "cold_users",
    "users_without_list",
    "targets",
    "seen_targets",
    "unreachable_targets",
)


@dataclass(eq=False)
class Findings:
    """All that is known of each user, from which any group's figures follow."""

    users: Array
    tallies: dict[str, Array]
    columns: dict[str, PerUser | Pooled] = field(default_factory=dict)
    #: Hashes of each user's "targets", "candidates", "test rows" and their "weights".
    fingerprints: dict[str, Array] = field(default_factory=dict)
    #: The kind of candidates, if anything was ranked.
    candidates: Any = None
    greater_is_better: dict[str, bool] = field(default_factory=dict)
    library: str | None = None

    @classmethod
    def blank(cls, users: Array) -> "Findings":
        """Know nothing yet."""
        return cls(users, {name: np.zeros(len(users), dtype=bool) for name in COUNTS})

    def take(self, rows: Ints) -> "Findings":
        """Keep some users."""
        return replace(
            self,
            users=self.users[rows],
            tallies={name: values[rows] for name, values in self.tallies.items()},
            columns={key: column.take(rows) for key, column in self.columns.items()},
            fingerprints={name: v[rows] for name, v in self.fingerprints.items()},
        )

    @staticmethod
    def stack(parts: Sequence["Findings"]) -> "Findings":
        """Put the users of several parts one after the other."""

        def join(mappings: list[dict[str, Any]], stack: Any) -> dict[str, Any]:
            return {key: stack([each[key] for each in mappings]) for key in mappings[0]}

        return replace(
            parts[0],
            users=np.concatenate([part.users for part in parts]),
            tallies=join([part.tallies for part in parts], np.concatenate),
            columns=join([part.columns for part in parts], lambda c: c[0].stack(c)),
            fingerprints=join([part.fingerprints for part in parts], np.concatenate),
        )

    def ratios(self, spec: str) -> Ratios:
        """Return each user's terms in a figure."""
        if spec not in self.columns:
            raise ValueError(
                f"{spec!r} was not evaluated; the results are {list(self.columns)}."
                + suggest(spec, self.columns)
            )
        column = self.columns[spec]
        if isinstance(column, Pooled):
            raise ValueError(
                f"{spec} describes all lists together, so it has no per-user values "
                "to base an interval or a test on. Read its figure from scores."
            )
        values, weights, power = column
        counted = ~np.isnan(values) & (weights > 0)
        terms = [np.where(counted, values, 0) ** power * weights, weights * counted]
        return Ratios(np.array(terms)[:, np.newaxis], power)

    def frame(self, columns: Mapping[str, Any], library: str | None) -> Any:
        """Return a dataframe, by default of the test table's library or of pandas."""
        check_choice("library", library, (None, "pandas", "polars", "pyarrow"))
        library = library or self.library or "pandas"
        if library == "pandas":
            import_extra("pandas", extra="pandas")
        return make_frame(columns, library)

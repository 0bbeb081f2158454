"""A formula as blocks of columns that depend neither on a measurement's origin and unit nor on the reference level.

formulaic parses the formula, evaluates each variable, and says which factors lose a level. The products are made
here, from centred parts, so a main effect is the cohort's average whatever it interacts with.
"""

import keyword
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from riskjax.errors import InputError, listing
from riskjax.population.covariate_checks import is_constant

# formulaic would take BIS-motor for a subtraction and center for its function, so it sees only stand-ins.
_STAND_IN = r"_v(\d+)v_"
_QUOTED = r"'[^']*'|\"[^\"]*\""
_WHOLE_VARIABLE = rf"(?:([CI])\()?({_STAND_IN})(?(1)(?:,.*)?\))"
_PRODUCT = rf"(I\()?{_STAND_IN}( ?\*\* ?\d+| ?\* ?{_STAND_IN})+(?(1)\))"


class Part(NamedTuple):
    """One variable of a term: (its columns - `centre`) / `unit`.

    `kind` is "factor", "measurement", or "indicator" for numbers that take two values. `variable` is the
    covariate's name, unless this is a function of it. `inputs` has the mean and SD of any that are standardised first.
    """

    kind: str
    variable: str | None
    names: list[str]
    spec: Any
    inputs: dict[str, tuple[float, float]]
    centre: np.ndarray
    unit: np.ndarray
    correlation: np.ndarray


class Block(NamedTuple):
    """The products of some parts' columns, with the first part's varying fastest."""

    parts: list[Part]

    @property
    def names(self) -> list[str]:
        return reduce(lambda a, b: [f"{x}:{y}" for y in b for x in a], [part.names for part in self.parts])

    def kronecker(self, field: str) -> np.ndarray:
        return reduce(np.kron, [getattr(part, field) for part in reversed(self.parts)])

    @property
    def is_measurement(self) -> bool:
        """Alone, or within one session."""
        others = [part for part in self.parts if part.variable != "session" or part.centre.any()]
        return [part.kind for part in others] == ["measurement"]


def _evaluated(spec: Any, inputs: dict[str, tuple[float, float]], table: pd.DataFrame) -> pd.DataFrame:
    table = table.assign(**{name: (table[name] - mean) / sd for name, (mean, sd) in inputs.items()})
    return pd.DataFrame(spec.get_model_matrix(table)).drop(columns="Intercept", errors="ignore").astype(float)


class Formula:
    """`text` over the covariates `known`. `uses` has, for each that it names, the ways that it is written."""

    def __init__(self, text: str, known: list[str]) -> None:
        import formulaic

        self.text, self._known = text, known
        spelt = self._with_stand_ins()
        with self._guarded():
            self._parsed = formulaic.Formula(spelt)
        if not isinstance(self._parsed, formulaic.SimpleFormula):
            raise InputError(f"The formula {text!r} must have a right-hand side only, such as '~ group + age'.")
        if "1" not in map(str, self._parsed):
            raise InputError(f"The formula {text!r} has no intercept. Keep it: every parameter has a mean.")
        self.uses: dict[str, set[str]] = {}
        for expression in (factor.expr for term in self._parsed for factor in term.factors):
            whole = re.fullmatch(_WHOLE_VARIABLE, expression)
            for number in re.findall(_STAND_IN, expression):
                self.uses.setdefault(known[int(number)], set()).add((whole[1] or "bare") if whole else "inside")
        if lost := [name for number in re.findall(_STAND_IN, spelt) if (name := known[int(number)]) not in self.uses]:
            raise InputError(
                f"In the formula {text!r}, the minus sign leaves {lost[0]} out. Remove it, or write I(a - b) for a "
                "difference."
            )

    def _with_stand_ins(self) -> str:
        names = sorted((name for name in self._known if re.search(r"[^\W\d]", name)), key=len, reverse=True)
        pattern = (
            rf"{_QUOTED}|`(?P<ticked>[^`]*)`|Q\((?P<q>{_QUOTED})\)"
            rf"|(?<![\w.])(?:(?P<name>{'|'.join(map(re.escape, names))})|(?P<word>[^\W\d][\w.]*))"
            r"(?![\w.]|\s*(\(|=[^=]))"  # neither a function nor a keyword argument
        )

        def stand_in(found: re.Match) -> str:
            name = found["ticked"] or found["name"] or found["word"] or (found["q"] or "")[1:-1]
            if name in self._known:
                return f"_v{self._known.index(name)}v_"
            if not name or keyword.iskeyword(name) or name.startswith(("contr.", "np.")):
                return found[0]
            raise InputError(
                f"There is no covariate {name!r}, only {listing(self._known, 30)}. "
                "Check the spelling, or give its table in covariates= (--covariates)."
            )

        return re.sub(pattern, stand_in, self.text)

    def _named(self, text: str) -> str:
        return re.sub(_STAND_IN, lambda found: self._known[int(found[1])], text)

    def _table(self, grid: pd.DataFrame) -> pd.DataFrame:
        return grid[list(self.uses)].rename(columns=lambda name: f"_v{self._known.index(name)}v_")

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        from formulaic.errors import FormulaicError

        try:
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                yield
        except InputError:
            raise
        except (FormulaicError, SyntaxError, ValueError) as error:
            reason = self._named(str(error).splitlines()[0])
            raise InputError(f"The formula {self.text!r} cannot be used: {reason}") from None

    def blocks(self, grid: pd.DataFrame, played: np.ndarray) -> list[Block]:
        """Without the intercept and `session` alone, since each session has a mean of its own already."""
        from formulaic import SimpleFormula
        from formulaic.parser.types import Term

        factors = dict.fromkeys(factor for term in self._parsed for factor in term.factors)
        sessions = [Term([one]) for one in factors if self._named(one.expr) in ("session", "C(session)")]
        terms, table = list(dict.fromkeys([*sessions, *self._parsed])), self._table(grid)
        present = {frozenset(one.expr for one in term.factors) - {"1"} for term in terms}
        blocks = []
        with self._guarded():
            spec = SimpleFormula(terms).get_model_matrix(table, na_action="raise").model_spec
            for scoped in (one for row in spec.structure if row.term not in sessions for one in row.scoped_terms):
                own = frozenset(one.factor.expr for one in scoped.factors)
                parts = [
                    self._part(one, own - {one.factor.expr} in present, present, table, played)
                    for one in scoped.factors
                ]
                blocks += [Block(parts)] if parts and all(part.names for part in parts) else []
        return blocks

    def _part(self, scoped: Any, has_margin: bool, present: set, table: pd.DataFrame, played: np.ndarray) -> Part:
        from formulaic import SimpleFormula
        from formulaic.parser.types import Factor, Term

        factor, intercept = scoped.factor.factor, [Term([Factor("1", eval_method="literal")])] * scoped.reduced
        # x + I(x**2) is a product like any other. Without x beside it, it is a measurement of its own.
        inside = [found[0] for found in re.finditer(_STAND_IN, factor.expr)]
        product = re.fullmatch(_PRODUCT, factor.expr) and all(frozenset([name]) in present for name in inside)
        inputs = {name: (table[name][played].mean(), table[name][played].std()) for name in inside if product}
        spec = SimpleFormula([*intercept, Term([factor])]).get_model_matrix(table).model_spec
        columns = _evaluated(spec, inputs, table)
        values, count, name = columns.to_numpy()[played], columns.shape[1], self._named(factor.expr)
        if not np.isfinite(columns.to_numpy()).all():
            raise InputError(f"In {self.text!r}, {name} has infinite values. Check the covariates that it transforms.")
        centre, unit, correlation = values.mean(axis=0), np.ones(count), np.eye(count)
        if spec.encoder_state[factor.expr][0].value == "categorical":
            kind, centre = "factor", centre * scoped.reduced
            if scoped.reduced:
                # Independent levels of variance 1/2 give every difference between two levels a variance of 1.
                coding = columns.drop_duplicates().to_numpy()
                to_effects = np.linalg.pinv(coding - coding.mean(axis=0))
                covariance = to_effects @ to_effects.T / 2
                unit = np.round(1 / np.sqrt(np.diag(covariance)), 12)
                correlation = np.round(covariance * np.outer(unit, unit), 10)
        elif any(map(is_constant, values.T)):
            raise InputError(f"In {self.text!r}, everyone has the same {name}. Drop it from the formula.")
        elif count == 1 and len(np.unique(values)) == 2:
            # In patient + patient:dose, the dose is meant to count for patients alone.
            kind, centre, unit = "indicator", centre if has_margin else values.min(axis=0), np.ptp(values, axis=0)
        else:
            kind, unit = "measurement", values.std(axis=0, ddof=1)
        whole = re.fullmatch(_WHOLE_VARIABLE, factor.expr)
        names = [self._named(column) for column in columns]
        return Part(kind, self._named(whole[2]) if whole else None, names, spec, inputs, centre, unit, correlation)

    def coded(self, part: Part, grid: pd.DataFrame) -> np.ndarray:
        """[row, column], before centring."""
        with self._guarded():
            return _evaluated(part.spec, part.inputs, self._table(grid)).to_numpy()

    def columns(self, block: Block, grid: pd.DataFrame) -> np.ndarray:
        """[row, effect]."""
        parts = [(self.coded(part, grid) - part.centre) / part.unit for part in block.parts]
        return reduce(lambda a, b: (b[:, :, None] * a[:, None]).reshape(len(grid), -1), parts)

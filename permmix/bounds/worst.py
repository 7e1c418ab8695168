"""The bracket on log(1 + χ²) over a class, with the mixture that attains its lower end."""

from dataclasses import dataclass, field, replace
from functools import lru_cache

from permmix.bounds.pairs import SHORT, best_lopsided, slowest_pair
from permmix.bounds.rounding import down
from permmix.bounds.rulers import Ruler, ruler_for
from permmix.bounds.search import candidates
from permmix.bounds.upper import upper_bounds
from permmix.checks import check_range
from permmix.divergence import log1p_chi2
from permmix.mixture import MAX_N, Mixture
from permmix.results import Bracket
from permmix.spaces import Interval
from permmix.spectra import spectrum


@dataclass(frozen=True, kw_only=True)
class WorstCase(Bracket):
    """A bracket whose `lower` end is reached by `witness`.

    `upper_method` names the bound that won and `lower_method` the method that valued the witness. If that
    is "limit", the witness's counts are proportions, and it reaches `lower` as they all grow.
    """

    witness: Mixture = field(compare=False)
    lower_method: str
    upper_method: str


@dataclass(frozen=True)
class _Witness:
    value: float
    method: str
    mixture: Mixture


def worst_case(space: Interval, n: int | None = None) -> WorstCase:
    """A proven bracket on log(1 + χ²(𝒫, n)) of eq. 17, or without n on log(1 + χ²(𝒫)) of eq. 11.

    Eq. 17 is a maximum over every m ≤ n, so the witness may have fewer than n items.
    """
    ruler = ruler_for(space)
    if n is not None:
        check_range("n", n, 2, MAX_N, whole=True)
        n = int(n)
    if space.low == space.high:
        point = Mixture(space.family, [space.low], [2])
        return WorstCase(0.0, 0.0, witness=point, lower_method="one member", upper_method="one member")
    found = _over_all_n(ruler) if n is None else _up_to(ruler, n)
    name, upper = min(upper_bounds(space, n).items(), key=lambda bound: bound[1])
    if not found.value <= upper:
        raise ArithmeticError(f"{found.mixture} has {found.value}, above the bound {name!r} of {upper}")
    # A copy, so that no caller can change what a later one gets.
    witness = Mixture(space.family, found.mixture.atoms, found.mixture.counts)
    return WorstCase(found.value, upper, witness=witness, lower_method=found.method, upper_method=name)


def _up_to(ruler: Ruler, n: int) -> _Witness:
    overall = _over_all_n(ruler)
    if overall.method != "limit" and overall.mixture.n <= n:
        return overall
    found = _search(ruler, n)
    # Two searches that end on the same level peak can differ in their last digits.
    return replace(found, value=min(found.value, overall.value))


@lru_cache(maxsize=1024)
def _over_all_n(ruler: Ruler) -> _Witness:
    if ruler.length < SHORT:  # the limit is then below the value of a single item at one end
        return _search(ruler, MAX_N)
    pair = slowest_pair(ruler)
    limit = _Witness(down(spectrum(pair).limiting_log1p_chi2), "limit", pair)
    if limit.value > min(upper_bounds(ruler.space, MAX_N).values()):
        return limit
    return max(_search(ruler, MAX_N), limit, key=lambda one: one.value)


@lru_cache(maxsize=1024)
def _search(ruler: Ruler, n: int) -> _Witness:
    if ruler.length < SHORT:
        return _value(best_lopsided(ruler, n, lambda mixture: _value(mixture).value))
    return max(map(_value, candidates(ruler, n)), key=lambda one: one.value)


def _value(mixture: Mixture) -> _Witness:
    """Exactly where that is cheap, and otherwise from below by the chain."""
    method = None if len(mixture.atoms) <= 3 else "recursion" if mixture.n <= 14 else "chain"
    estimate = log1p_chi2(mixture, method=method)
    error = {"exact": estimate.error, "lower_bound": 0.0}[estimate.kind]
    return _Witness(down(estimate.value - error), estimate.method, mixture)

"""Candidates for the worst mixture of at most n items from an interval."""

from dataclasses import dataclass

import numpy as np
import scipy

from permmix._numerics.types import Floats
from permmix.bounds.geometries.interval.family_bounds import Ruler
from permmix.bounds.geometries.interval.surrogate import chain_value, pair_values
from permmix.bounds.geometries.interval.two_point import best_pair
from permmix.mixture import MAX_ATOMS, Mixture

_CLOSE = 0.015  # candidates this near the best may overtake it when valued exactly
_FINALISTS = 4
_BUSIEST = 400.0  # the largest flow left to the chain, whose cost grows with it
_MANY = 40  # atoms, past which one more or less changes little


@dataclass(frozen=True)
class _Layout:
    """Atoms from one end of the interval to the other, `gaps` apart on the natural scale."""

    value: float
    gaps: Floats
    counts: Floats


def candidates(ruler: Ruler, n: int) -> list[Mixture]:
    """The few mixtures that the surrogate likes best."""
    pair = best_pair(ruler, n, pair_values)
    gap = np.array([ruler.length])
    counts = pair.counts.astype(float)
    log_flow = ruler.flows(np.zeros(1), gap, counts[:1], counts[1:])[0]
    layouts = [_Layout(pair_values(log_flow, counts[:1], counts[1:])[0], gap, counts)]
    if n > 2 and ruler.length > 2.5:
        relaxed = [_climb(ruler, *start, n) for start in _starts(ruler, n)]
        best = max(layout.value for layout in relaxed + layouts)
        for layout in _leaders(relaxed, best - 0.03 * best):
            layouts += [_thinned(ruler, whole) for whole in _whole(ruler, layout, n)]
    best = max(layout.value for layout in layouts)
    space = ruler.space
    return [
        Mixture(
            space.family, space.from_unit(np.append(_positions(one.gaps)[:-1] / ruler.length, 1)), one.counts
        )
        for one in _leaders(layouts, best - _CLOSE * abs(best))
    ]


def _leaders(layouts: list[_Layout], least: float) -> list[_Layout]:
    """The best few that reach `least`, without mirror images and repeats."""
    kept: list[_Layout] = []
    for layout in sorted(layouts, key=lambda one: -one.value):
        if layout.value >= least and not (kept and kept[-1].value - layout.value < 1e-5 * layout.value):
            kept.append(layout)
    return kept[: _FINALISTS if len(layouts[-1].counts) <= _MANY else 1]


def _positions(gaps: Floats) -> Floats:
    return np.append(0.0, np.cumsum(gaps))


def _evaluate(ruler: Ruler, gaps: Floats, counts: Floats) -> tuple[float, Floats, Floats]:
    positions = _positions(gaps)
    return chain_value(ruler.flows(positions[:-1], positions[1:], counts[:-1], counts[1:]), counts)


def _even(ruler: Ruler, n: int, k: int) -> tuple[Floats, Floats]:
    return np.full(k - 1, ruler.length / (k - 1)), np.full(k, n / k)


def _starts(ruler: Ruler, n: int) -> list[tuple[Floats, Floats]]:
    """Even grids (Appendix A.2) of about the best size, and the same with one light atom let in."""
    left, right = 2, min(n, int(ruler.length / 2) + 2, MAX_ATOMS + 1)
    while left < right:
        k = (left + right) // 2
        fewer, more = (_evaluate(ruler, *_even(ruler, n, size))[0] for size in (k, k + 1))
        left, right = (k + 1, right) if more > fewer else (left, k)
    if left > MAX_ATOMS:
        raise ValueError(
            f"the witness for {ruler.space} at n = {n} would need more than the limit of {MAX_ATOMS} atoms; "
            "permmix.bounds.upper_bounds has no such limit"
        )
    if left > _MANY:
        return [_even(ruler, n, left)]
    starts = [_even(ruler, n, k) for k in range(max(left - 1, 3), min(left + 2, n) + 1)]
    for k in range(max(left, 3), min(left + 1, n // 8) + 1):
        for light in sorted({1, k - 2}):
            starts.append(_with_light_atom(ruler, n, k, light))
    return starts


def _with_light_atom(ruler: Ruler, n: int, k: int, light: int) -> tuple[Floats, Floats]:
    """Heavy atoms just far enough apart to swap about one item, and a light one in the room left over."""
    counts = np.full(k, n / (k - 1))
    gaps = np.zeros(k - 1)
    for count in np.geomspace(n / k, 2, 12):
        counts[light] = count
        gaps = _quiet_gaps(ruler, counts)
        if gaps.sum() <= ruler.length:
            break
    return gaps * ruler.length / gaps.sum(), counts


def _quiet_gaps(ruler: Ruler, counts: Floats) -> Floats:
    """The gaps at which every flow is about 0.3, by Newton's method on their squares."""
    radii = np.sqrt(2 * np.log(counts))
    gaps = radii[:-1] + radii[1:] + 1
    for _ in range(3):
        positions = _positions(gaps)
        log_flows, _, _, slope = ruler.flows(positions[:-1], positions[1:], counts[:-1], counts[1:])
        gaps = np.clip(gaps - (log_flows - np.log(0.3)) / np.minimum(slope, -0.5), 0.7 * gaps, 1.5 * gaps)
    return gaps


def _climb(ruler: Ruler, gaps: Floats, counts: Floats, n: int | None = None) -> _Layout:
    """The nearest peak over the gaps and, if n is given, over real counts of at least 1 that sum to it."""
    k = len(counts)
    spare = 0 if n is None else n - k
    unit = ruler.length / (k - 1)  # so that a step of 1 moves an atom by about one standard deviation

    def unpack(x: Floats) -> tuple[Floats, Floats]:
        widths, shares = np.exp(x[: k - 1] / unit), np.exp(x[k - 1 :])
        return ruler.length * widths / widths.sum(), 1 + spare * shares / shares.sum() if spare else fixed

    def loss(x: Floats) -> tuple[float, Floats]:
        d, h = unpack(x)
        value, by_position, by_count = _evaluate(ruler, d, h)
        by_gap = np.cumsum(by_position[:0:-1])[::-1]
        gradient = [d * (by_gap - by_gap @ d / ruler.length) / unit]
        if spare:
            gradient.append((h - 1) * (by_count / h - (by_count / h) @ (h - 1) / spare))
        # Far from the peak the surrogate falls off a cliff, which would wreck the line search.
        if value < 0:
            return float(np.log1p(-value)), np.concatenate(gradient) / (value - 1)
        return -value, -np.concatenate(gradient)

    fixed = counts if n is None else np.ones(k)
    start = [unit * np.log(gaps / unit)]
    if spare:
        start.append(np.log(np.maximum(counts - 1, 0.1) * k / spare))
    limits = [(-3 * unit, 3 * unit)] * (k - 1) + [(-40.0, 10.0)] * (k if spare else 0)
    options = {"maxfun": 100, "maxiter": 60, "ftol": 1e-6, "gtol": 1e-3}
    x = scipy.optimize.minimize(
        loss, np.concatenate(start), jac=True, method="L-BFGS-B", bounds=limits, options=options
    ).x
    return _Layout(_evaluate(ruler, *unpack(x))[0], *unpack(x))


def _whole(ruler: Ruler, relaxed: _Layout, n: int) -> list[_Layout]:
    """Layouts with whole counts: rounded, then with single items moved while that gains."""
    counts = np.floor(relaxed.counts)
    counts[counts.argmax()] -= max(counts.sum() - n, 0)
    counts[np.argsort(counts - relaxed.counts, kind="stable")[: int(n - counts.sum())]] += 1
    found = [_climb(ruler, relaxed.gaps, counts)]
    best, seen = found[0], {tuple(counts)}
    for _ in range(4):
        # Rounding alone is good enough once it costs a negligible share of the value.
        if relaxed.value - best.value < 5e-4 * best.value:
            break
        moves = [move for move in _moves(best.counts, relaxed.counts) if tuple(move) not in seen]
        seen.update(map(tuple, moves))
        found += [_climb(ruler, best.gaps, move) for move in moves]
        if (leader := max(found, key=lambda one: one.value)) is best:
            break
        best = leader
    return found


def _thinned(ruler: Ruler, layout: _Layout) -> _Layout:
    """With fewer items wherever a cut is very busy. They add next to nothing, and eq. 17 lets them go."""
    positions, counts = _positions(layout.gaps), layout.counts.copy()
    while len(counts) > 3:
        log_flows = ruler.flows(positions[:-1], positions[1:], counts[:-1], counts[1:])[0]
        busy = np.flatnonzero(log_flows > np.log(_BUSIEST))
        if not len(busy):
            break
        sides = np.union1d(busy, busy + 1)
        counts[sides] = np.ceil(counts[sides] / 2)
    return _Layout(_evaluate(ruler, layout.gaps, counts)[0], layout.gaps, counts)


def _moves(counts: Floats, ideal: Floats) -> list[Floats]:
    """One item moved from an atom that has most to spare to one that is most short."""
    order = np.argsort((ideal - counts) / counts, kind="stable")
    givers, takers = [a for a in order if counts[a] > 1][:3], order[::-1][:3]
    atoms = np.arange(len(counts))
    return [counts - (atoms == a) + (atoms == b) for a in givers for b in takers if a != b]

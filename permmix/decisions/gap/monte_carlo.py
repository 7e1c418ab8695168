"""The regret gap by simulation: few draws of the oracle itself, and many of a cheap surrogate."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from permmix._numerics.types import Floats, Ints
from permmix.decisions.gap.control_variate import Surrogate
from permmix.decisions.gap.histogram_model import Population
from permmix.decisions.gap.limit import LinearTilt
from permmix.decisions.gap.oracle_distance import Distances

_CAP = 3e10  # operations, at which sampling stops
_FIRST_ROUND = 1e8
_MIN_DRAWS, _MIN_PART_DRAWS, _BATCH = 96, 8, 512
_DRAWS_PER_CONTROL = 6
_DEAR = 8  # the ratio of the oracle's cost to the surrogate's from which the latter is used
_FIRST_ROUGH = 4  # draws of the surrogate, for each of the oracle


@dataclass
class Level:
    """Independent draws of some columns, and the standard error that their number leaves in the gap."""

    sample: Callable[[int], Floats]
    cost: float  # of one draw
    batches: list[Floats] = field(default_factory=list)
    noise: float = 0.0

    @property
    def drawn(self) -> int:
        return sum(len(batch) for batch in self.batches)

    def extend(self, wanted: float) -> None:
        while (missing := int(wanted) - self.drawn) > 0:
            self.batches.append(self.sample(min(missing + missing % 2, _BATCH)))


class Simulation:
    """A running estimate of one population's gap, which is one of `parts` that will be added up."""

    def __init__(
        self, population: Population, linear: LinearTilt, rtol: float, parts: int, rng: np.random.Generator
    ) -> None:
        self._population, self._linear, self._rng = population, linear, rng
        self._oracle = Distances(population, float(np.clip(rtol, 1e-3, 0.05)), rng)
        self.value, self.bias = 0.0, 0.0
        self.levels = [Level(self._exact, self._oracle.cost)]
        surrogate = Surrogate(population)
        rough = Level(self._rough, surrogate.cost + population.draw_cost)
        self._surrogate = surrogate if self._oracle.cost > _DEAR * rough.cost else None
        least = max(_MIN_DRAWS / parts, _MIN_PART_DRAWS)
        most = max(_CAP / self._oracle.cost, _MIN_DRAWS / 3)
        first = min(np.clip(_FIRST_ROUND / parts / self._oracle.cost, least, _BATCH), most)
        if self._surrogate:
            self.levels.append(rough)
            rough.extend(_FIRST_ROUGH * first)
        self.levels[0].extend(first)
        self.update()

    def update(self) -> None:
        exact, risk = self.levels[0], self._population.risk
        draws = np.vstack(exact.batches)
        values, biases, controls = draws[:, 0], draws[:, 1], draws[:, 2:]
        if self._surrogate:
            rough = np.vstack(self.levels[1].batches)
            mean, noise, _ = _average(rough[:, 0], rough[:, 1:], trusted=0)
            controls[:, 0] -= mean
            value, exact.noise, slope = _average(values, controls, trusted=1)
            self.levels[1].noise = risk * abs(slope) * noise
        else:
            value, exact.noise, _ = _average(values, controls, trusted=0)
        self.value = risk * value
        exact.noise = risk * float(np.hypot(exact.noise, value * self._population.unseen(len(draws))))
        self.bias = risk * biases.mean() + self._population.blur(self.value)

    def _exact(self, size: int) -> Floats:
        """The squared distance and its error, in units of the risk, and then the controls."""
        histograms, weights, controls = self._draw(size)
        found = self._oracle(histograms, max(self._linear.damped_gap, self.value / 2, 0))
        return np.column_stack([(weights * found).T / self._population.risk, controls])

    def _rough(self, size: int) -> Floats:
        return self._draw(size)[2]

    def _draw(self, size: int) -> tuple[Ints, Floats, Floats]:
        """Histograms, weights and controls: the surrogate if there is one, then those of mean 0."""
        histograms, weights, stakes = self._population.draw(size, self._rng)
        controls = [
            weights[:, None] * stakes - 1,
            weights * self._linear.control(histograms) - self._linear.damped_gap,
        ]
        if self._surrogate:
            controls.insert(0, weights * self._surrogate(histograms) / self._population.risk)
        return histograms, weights, np.column_stack(controls)


def refine(
    simulations: list[Simulation], known: float, known_error: float, rtol: float, atol: float
) -> tuple[float, float]:
    """The sum of the simulations and a `known` part, and its error. Draws go where they do most good."""
    levels = [level for simulation in simulations for level in simulation.levels]
    costs = np.array([level.cost for level in levels])
    while True:
        value = known + sum(simulation.value for simulation in simulations)
        bias = known_error + sum(simulation.bias for simulation in simulations)
        target = max(atol, rtol * value, 1.2 * bias, 1e-300)
        drawn, noises = np.array([(level.drawn, level.noise) for level in levels]).T
        error = float(np.hypot(np.hypot.reduce(noises), bias))
        # An error estimated from few draws is trusted only as one of many, or as a small part of the sum.
        shares = np.array([s.value / max(value, 1e-300) for s in simulations for _ in s.levels])
        least = _MIN_DRAWS * np.clip(shares, 0, 1)
        if (error <= target and (drawn >= 0.8 * least).all()) or (
            spare := _CAP - costs @ drawn
        ) < costs.max():
            return max(float(value), 0.0), error
        spreads = np.minimum(noises / target, 1e3) * np.sqrt(drawn / (1 - (bias / target) ** 2))
        # Neyman's allocation. Aiming past the target keeps the rule from stopping on an error that only
        # looks small.
        wanted = 1.25 * spreads / np.sqrt(costs) * (spreads @ np.sqrt(costs)) * (error > target)
        wanted = np.where(wanted > drawn, np.clip(wanted, 1.25 * drawn, 8 * drawn), drawn)
        more = np.maximum(wanted, least) - drawn
        for level, total in zip(levels, drawn + np.ceil(more * min(spare / (costs @ more), 1)), strict=True):
            level.extend(total)
        for simulation in simulations:
            simulation.update()


def _average(values: Floats, controls: Floats, trusted: int) -> tuple[float, float, float]:
    """The mean, its standard error and its slope on the first control. The controls have mean 0.

    Only the first `trusted` controls may move it beyond the noise that they leave. A larger correction
    by the others rests on events that have not been drawn.
    """
    size = len(values)
    controls = controls[:, : size // _DRAWS_PER_CONTROL]
    scales = np.maximum(np.hypot.reduce(controls, axis=0) / np.sqrt(size), 1e-300)
    adjusted, slopes = _adjust(values, controls / scales)
    plain, _ = _adjust(values, (controls / scales)[:, :trusted])
    # However well they fit, the next draw may be one on which a control moves and the value does not.
    noise = np.hypot(adjusted.std(ddof=1) / np.sqrt(size), np.linalg.norm(slopes) / size)
    if (correction := abs(adjusted.mean() - plain.mean())) > 2.5 * plain.std() / np.sqrt(size):
        noise = np.hypot(noise, correction)
    return float(adjusted.mean()), float(noise), float(slopes[0]) / float(scales[0])


def _adjust(values: Floats, controls: Floats) -> tuple[Floats, Floats]:
    """Each value less its regression on the controls, fitted to the others to add no bias; and the slopes.

    The controls have a mean square of 1. A ridge worth one draw stops near-copies among them from getting
    huge and opposite slopes, which would fit the common events and be far off on the rare ones.
    """
    design = np.column_stack([np.ones(len(values)), controls])
    pulls = np.linalg.solve(design.T @ design + np.diag(np.arange(design.shape[1]) > 0), design.T)
    fit = pulls @ values
    left_out = (values - design @ fit) / (1 - (design * pulls.T).sum(axis=1))
    return fit[0] + (1 - pulls[0]) * left_out, fit[1:]

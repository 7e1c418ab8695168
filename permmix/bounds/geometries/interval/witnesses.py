"""The best witness found on an interval, of a built-in family or a user's."""

from permmix.bounds.geometries.interval.exact_refinement import refine_exactly
from permmix.bounds.geometries.interval.line import Line
from permmix.bounds.geometries.interval.search import candidates
from permmix.bounds.geometries.interval.two_point import (
    SHORT_INTERVAL,
    best_single_outlier,
    ends,
    min_gap_pair,
)
from permmix.bounds.mixture_bounds import product_bound
from permmix.bounds.witness import Witness, best, certify, certify_on_line

_MAX_ITEMS_FOR_EXACT_SEARCH = 20  # cost model: up to here exact values are cheap enough to optimise


def search_on_line(line: Line, n: int) -> Witness:
    """The best mixture found with at most n items."""
    if line.length < SHORT_INTERVAL:
        return certify(best_single_outlier(line, n, lambda mixture: certify(mixture).value))
    found = best(map(certify_on_line, candidates(line, n)))
    if line.normal_tails or n > _MAX_ITEMS_FOR_EXACT_SEARCH:
        return found
    # Without normal tails, light atoms are confused with more than their neighbours.
    return refine_exactly(line, found, n)


def limit_on_line(line: Line) -> Witness:
    """The best proportions found for the two ends, as all counts grow."""
    # In a short interval the limit is below the value of a single item at one end.
    pair = ends(line, (1, 1)) if line.length < SHORT_INTERVAL else min_gap_pair(line)
    return Witness(product_bound(pair), "limit", pair)

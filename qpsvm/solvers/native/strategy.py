"""Choose among the native methods, from the data's shape and from their own progress.

Each quick method gets a budget that is a share of what the next, surer one would cost, and the
interior point comes last. So a stall wastes a bounded share of the time.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

from formulations.base import Answer
from qpsvm.certify.family import FamilyProblem
from qpsvm.certify.offset import best_offset
from qpsvm.core.attempt import Attempt, Goal, first_settled
from qpsvm.limits import fits_in_memory, usable_memory
from qpsvm.solvers.native.active_set import LARGEST_BASIS
from qpsvm.solvers.native.coordinate import CoordinateDescent, descent_steps
from qpsvm.solvers.native.direct import descend_and_pivot, solve_directly
from qpsvm.solvers.native.interior_point import interior_point, interior_point_work
from qpsvm.solvers.native.loops import compiled_loops_ready
from qpsvm.solvers.native.multipliers import method_of_multipliers
from qpsvm.solvers.native.smooth_loss import newton
from qpsvm.solvers.native.tall import estimate, few_rows, solve_tall
from qpsvm.solvers.native.wide import descend, finish_on_band, solve_in_row_space
from qpsvm.solvers.polish.sides import polish

_MOST_PASSES = 1e5
_FAINT = 1e-7  # the costs' sum times a row's square, which bounds the scores
_WIDE_ROUNDS = 10
_BYTES_A_SYSTEM_ENTRY = 48  # the Gram matrix, the system, its factor and their temporaries
_ROWS_A_PASS = 6  # a Gram matrix takes about as long as a pass of descent for each so many rows
_FEWEST_PASSES = 20  # that descent needs to finish
_SAMPLED_ROWS = 100_000  # past this, a sample spares smoothing more than descent can save


def solve_natively(problem: FamilyProblem, goal: Goal, start: Answer | None = None) -> Attempt:
    """Solve a problem whose costs are all positive, from a feasible guess if one is given."""
    with problem.threads():
        if problem.smooth:
            return solve_smooth(problem, goal, start)
        if problem.form.penalty.l1:
            return first_settled(_sparsifying_attempts(problem, goal, start), goal)
        load = problem.typical_cost * problem.n * problem.rows.typical_square
        if problem.offset and 0 < load < _FAINT:
            return _magnified(problem, goal, 2.0 ** round(math.log2(1e-3 / load)))
        return first_settled(_attempts(problem, goal, start), goal)


def _magnified(problem: FamilyProblem, goal: Goal, factor: float) -> Attempt:
    """Scores so small vanish beside θ₀ = ±1. But until they near 1, α is in proportion to C."""
    found = solve_natively(replace(problem, costs=problem.costs * factor), goal)
    if found.answer is None:
        return found
    answer = found.answer.times(1 / factor)
    return problem.attempt(replace(answer, theta0=best_offset(problem, answer.theta)), goal)


def solve_smooth(problem: FamilyProblem, goal: Goal, start: Answer | None) -> Attempt:
    return first_settled(_smooth_attempts(problem, goal, start), goal)


def _smooth_attempts(problem: FamilyProblem, goal: Goal, start: Answer | None) -> Iterator[Attempt]:
    plain, size = problem.form.penalty.is_plain, min(problem.n, problem.d)
    is_roomy = plain and problem.n <= 2 * problem.d and size <= LARGEST_BASIS
    is_easy = plain and size > 60 and descent_steps(problem) < size / 30
    if is_roomy and problem.d > 2 * problem.n and not problem.rows.sparse:
        yield solve_in_row_space(problem, goal, start, solve_smooth)
    if (is_easy or is_roomy) and problem.rows.compilable and compiled_loops_ready(problem, goal):
        if is_easy:
            descent = CoordinateDescent(problem, start)
            yield (rough := descend(problem, goal, descent, min(size / 4, 300) * problem.pass_work))
            start = rough.answer
        elif not problem.form.loss.lo:
            yield descend_and_pivot(problem, goal, start, interior_point_work(problem) / 4, 0)
    if is_roomy:
        # There is room to separate the rows, which makes Newton's line search creep.
        yield polish(problem, start or problem.origin(), goal, _WIDE_ROUNDS)
    else:
        start, width = estimate(problem, goal) if start is None else (start, 0.0)
        width *= problem.form.loss.hi < math.inf or not plain  # else it would only lower C
        yield (found := newton(problem, goal, start, width))
        if plain and size <= LARGEST_BASIS:
            yield polish(problem, found.answer, goal)
    if plain and fits_in_memory(_BYTES_A_SYSTEM_ENTRY * size**2):
        yield interior_point(problem, goal)


def _sparsifying_attempts(
    problem: FamilyProblem, goal: Goal, start: Answer | None
) -> Iterator[Attempt]:
    if problem.n > 4 * few_rows(problem):
        yield solve_tall(problem, goal, start, interior_point)
    yield interior_point(problem, goal)


def _attempts(problem: FamilyProblem, goal: Goal, start: Answer | None) -> Iterator[Attempt]:
    compiled = compiled_loops_ready(problem, goal)
    if min(problem.n, problem.d) > LARGEST_BASIS and (compiled or problem.rows.sparse):
        yield from _large_both_ways(problem, goal, start, compiled)
    elif problem.n > few_rows(problem):
        if compiled and problem.rows.compilable:
            yield _quickly_on_tall(problem, goal, start)
        yield solve_tall(problem, goal, start)
    else:
        if compiled and problem.d > 2 * problem.n and not problem.rows.sparse:
            gram_passes = problem.n / _ROWS_A_PASS
            if gram_passes > _FEWEST_PASSES and problem.rows.compilable:
                descent = CoordinateDescent(problem, start)
                yield descend(problem, goal, descent, gram_passes * problem.pass_work)
            yield solve_in_row_space(problem, goal, start, solve_directly)
        yield solve_directly(problem, goal, start)


def _quickly_on_tall(problem: FamilyProblem, goal: Goal, start: Answer | None) -> Attempt:
    """Try the compiled methods where they stand a chance against smoothing.

    That is on easy data, with few rows to a column, or from a warm start. Smoothing's systems grow
    with d, and so does what counts as easy.
    """
    steps, easy_steps = descent_steps(problem), min(max(3, problem.d / 15), 30)
    moderate = problem.n <= _SAMPLED_ROWS
    has_basis = start is not None and (moderate or problem.is_free(start.alpha).any())
    if steps <= easy_steps and (moderate or problem.rows.sparse):
        passes = 40 + 10 * steps
    elif (moderate and problem.n <= 200 * problem.d) or (has_basis and steps > easy_steps):
        passes = 20
    else:
        return Attempt()
    budget = min(interior_point_work(problem), 2e6 + passes * problem.pass_work)
    return descend_and_pivot(problem, goal, start, budget, easy_steps)


def _large_both_ways(
    problem: FamilyProblem, goal: Goal, start: Answer | None, compiled: bool
) -> Iterator[Attempt]:
    if not compiled and not problem.hard:
        yield (rough := method_of_multipliers(problem, goal, start))
        start = rough.answer
    descent, most_work = CoordinateDescent(problem, start), _MOST_PASSES * problem.pass_work
    exact_work, gap = interior_point_work(problem), math.inf
    for share in (128, 64, 32, 16, 8, 4, 2):  # twice the work must bring a tenth of the gap
        rough = descend(problem, goal, descent, min(most_work, exact_work / share))
        yield rough
        if not descent.gap < gap / 10:
            break
        gap = descent.gap
    largest, size = math.sqrt(usable_memory() / _BYTES_A_SYSTEM_ENTRY), min(problem.n, problem.d)
    if rough.answer is not None:
        yield finish_on_band(problem, goal, rough, min(0.7 * size, largest))
    if size <= largest:
        yield interior_point(problem, goal)
    else:
        yield descend(problem, goal, descent, most_work)

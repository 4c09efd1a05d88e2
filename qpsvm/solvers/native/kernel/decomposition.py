"""Solve the dual a part at a time, so that the whole Gram matrix is never needed.

One recursion does it. Rows that press firmly against a bound are set aside, and the rest are a
smaller problem. While too many remain, a working set of the worst is one. A problem whose matrix is
at hand is solved by pairs, and whenever those have cost as much as a Newton step would, by that.
"""

import math
from dataclasses import replace

import numpy as np

from formulations.base import Array, Indices
from qpsvm.certify.family import FamilyProblem
from qpsvm.certify.gap import allowed_gap, row_terms
from qpsvm.core.attempt import Attempt, Goal
from qpsvm.core.problem import ROUNDING
from qpsvm.core.report import largest
from qpsvm.kernels.gram import Gram
from qpsvm.solvers.native.kernel.box import Box, checked, offset_at, slope_at
from qpsvm.solvers.native.kernel.face import LARGEST_FACE, climb_face
from qpsvm.solvers.native.kernel.plain_pairs import move_plainly

_ALWAYS_WHOLE = 1000  # rows
_WORKING_SET = 256
_WHOLE_PART = 1500  # a part of this size is worked on long enough to repay its whole matrix
_LEAST_TO_SHRINK = 200
_DEEPER = 0.05  # a part is solved until its violations are this share of what they were
_FIRST_AIM = 1e-3
_CHECKS = 4
_MOVES_A_NEWTON_STEP = 300
# Beyond this Σ|u|·K, rounding leaves a margin less than four digits.
_RUNAWAY = 1e12
_LONGEST_BURST = 5e7  # nanoseconds between looks at the clock


def decompose(
    problem: FamilyProblem, gram: Gram, goal: Goal, start: Array, compiled: bool, moves_per_row: int
) -> Attempt:
    """Ascend from the feasible α `start` until the check passes, or nothing more is gained."""
    goal.running("decomposition")
    # On long rows an entry is dear and most rows are support vectors, so symmetry pays.
    long_rows = gram.whole is None and gram.n**2 <= 8 * gram.points.size
    if gram.n <= _ALWAYS_WHOLE or (long_rows and gram.fits_budget):
        gram.dense()
    box = Box.at(problem, start)
    ascent = _Ascent(goal, compiled, moves_per_row * (gram.n + 300), float(gram.diagonal.max()))
    best = Attempt()
    aim, checks = _FIRST_AIM, 0
    while checks < _CHECKS:
        floor = ROUNDING * (1 + ascent.largest_entry * math.sqrt(box.u @ box.u))
        ascent.climb(gram, box, max(aim, floor))
        ascent.finish_if_cheap(gram, box)
        excess = _gap_over_allowed(problem, box, goal.tol)
        worst = float(box.violations().max())
        if excess <= 1 or min(aim, worst) <= floor or ascent.stopped:
            box.rebalance()
            best, checks = checked(problem, box.u, goal).or_better(best), checks + 1
            if best.ok or ascent.stopped:
                break
            box.slope[:] = slope_at(problem, box.u)  # without the updates' drift
        aim = min(aim, worst) * min(0.5 / max(excess, 1), 0.3)
    return replace(best, out_of_iterations=ascent.moves_left <= 0)


class _Ascent:
    """The recursion, with the account of its work. Costs are rough nanoseconds."""

    def __init__(self, goal: Goal, compiled: bool, moves: int, largest_entry: float) -> None:
        self.goal, self.compiled, self.largest_entry = goal, compiled, largest_entry
        self.moves_left, self.ran_away = moves, False
        self._since_newton = self._total = 0.0
        self._random = np.random.Generator(np.random.SFC64(0))

    @property
    def stopped(self) -> bool:
        return self.ran_away or self.moves_left <= 0 or self.goal.expired

    def climb(self, gram: Gram, box: Box, aim: float) -> None:
        """Move the box until no violation is above `aim`."""
        unbounded = bool(np.isinf(box.high - box.low).any())
        may_shrink = False  # not before some work is done, or the recursion would do none
        while not self.stopped:
            violations = box.violations()
            worst, free = float(violations.max()), box.free
            if worst <= aim:
                return
            self.moves_left -= 10
            active = np.flatnonzero(violations >= -worst / 2)
            at_hand = gram.whole is not None or (gram.n <= 3 * len(free) and gram.fits_budget)
            if self._since_newton > _newton_cost(len(free), gram) and (
                at_hand or len(free) > _WORKING_SET
            ):
                self._newton(gram, box, free, self._affordable_stops(len(free), gram))
            elif may_shrink and gram.n >= max(2 * len(active), _LEAST_TO_SHRINK):
                if not self._climb_part(gram, box, active, max(aim, _DEEPER * worst)):
                    return
            elif at_hand:
                if not self._move_pairs(gram.dense(), box, aim):
                    return
            elif not self._climb_part(gram, box, self._working_set(box), max(aim, worst / 10)):
                return
            may_shrink = True
            if unbounded and self.largest_entry * np.abs(box.u).sum() > _RUNAWAY:
                self.ran_away = True

    def finish_if_cheap(self, gram: Gram, box: Box) -> None:
        """A Newton step makes the answer exact, if the face is the right one."""
        free = box.free
        if _newton_cost(len(free), gram) < 4e5 + self._total / 4 and not self.stopped:
            self._newton(gram, box, free, self._affordable_stops(len(free), gram))

    def _climb_part(self, gram: Gram, box: Box, index: Indices, aim: float) -> int:
        """Solve for the rows at `index`, the others held. Returns how many moved."""
        part, moved = gram.take(index), box.take(index)
        if part.n <= _WHOLE_PART:
            part.dense()
        self.climb(part, moved, aim)
        changed = np.count_nonzero(moved.u != box.u[index])
        box.move(gram, index, moved.u)
        cost = (changed * gram.n + part.n**2) / 2
        self._total += cost
        self._since_newton += cost * (len(box.free) > _WORKING_SET)
        return int(changed)

    def _move_pairs(self, K: Array, box: Box, aim: float) -> int:
        n = len(K)
        cost = n + 50 if self.compiled else 8 * n + 1.5e4  # of a move
        most = int(min(max(n / 2, 2e5 / cost), _LONGEST_BURST / cost))
        if self.compiled:
            from qpsvm.solvers.native.kernel.pairs import move_pairs, move_singly

            move = move_pairs if box.offset else move_singly
            moves = move(K, box.u, box.slope, box.low, box.high, aim, most)
        else:
            moves = move_plainly(K, box, aim, most)
        self.moves_left -= moves
        self._spend(moves * cost + 3e4)
        return moves

    def _newton(self, gram: Gram, box: Box, index: Indices, most_stops: int) -> None:
        stops = climb_face(gram, box, index, self.goal, most_stops)
        self.moves_left -= _MOVES_A_NEWTON_STEP + len(index) + 10 * stops
        self._since_newton = 0.0

    def _working_set(self, box: Box) -> Indices:
        """The rows that most want to rise and to fall, and as many free ones."""
        up, down = box.pulls()
        if not box.u.any():  # every slope is ±1, and files are often sorted
            up += self._random.random(len(up))
            down += self._random.random(len(up))
        free = box.free
        size = min(max(_WORKING_SET, len(free) // 2), _WHOLE_PART // 2)
        if len(free) > size:
            free = self._random.choice(free, size, replace=False)
        worst = [largest(pull, size // 2) for pull in (up, down)]
        return np.unique(np.concatenate([*worst, free]))

    def _affordable_stops(self, size: int, gram: Gram) -> int:
        return int(max(self._since_newton, _newton_cost(size, gram)) / (3e4 + 0.4 * size**2))

    def _spend(self, cost: float) -> None:
        self._since_newton += cost
        self._total += cost


def _newton_cost(size: int, gram: Gram) -> float:
    slopes = size * gram.n * (0.3 if gram.whole is not None else 4)
    return math.inf if size > LARGEST_FACE else 2e5 + slopes + 6 * size**2 + size**3 / 100


def _gap_over_allowed(problem: FamilyProblem, box: Box, tol: float) -> float:
    """An estimate, from the running slopes, of how many times too large the gap is."""
    if problem.hard:
        return 4 * float(box.violations().max()) / tol
    scores = problem.y - box.slope - problem.ridge * box.u
    square = max(float(box.u @ scores), 0.0)
    margins = problem.y * (scores + offset_at(problem, box.u, scores))
    terms = row_terms(problem.form.loss, problem.costs, box.u * problem.y, 1 - margins).values()
    gap = sum(float(one @ other) for one, other in terms)
    return gap / (allowed_gap(tol, square / 2 + problem.loss_at(margins), square) + 1e-300)

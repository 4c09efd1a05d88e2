"""An active-set method in rationals. From a good float64 answer it takes one step."""

import math
from time import perf_counter, thread_time

import numpy as np
from flint import fmpq

from formulations.base import Answer, Array, Indices, Mask
from qpsvm.certify.exact.face import Kind, Step, face_step, solved
from qpsvm.certify.exact.program import Program
from qpsvm.certify.exact.rationals import ONE, ZERO, Binary, Rationals, floats, zeros
from qpsvm.certify.exact.rows import CANCELS, TooLargeError
from qpsvm.core.report import largest

_NEAR_BOUND = 1e-9
_FEW_ROWS = 40
_FEW_TIES = 3
_MOST_CELLS = 3e6  # of the free rows


class Point:
    """x within its bounds, z, and what they leave `unmet`. `settle` takes it to the optimum."""

    def __init__(self, program: Program, start: Answer) -> None:
        """`start` is in the problem's own coordinates, and only has to be finite."""
        self.program, n = program, program.n
        problem, unit = program.problem, start.level or 1.0
        alpha, low, high = start.alpha * unit, problem.low, problem.high
        near = _NEAR_BOUND * np.minimum(problem.costs, np.abs(alpha).max())
        at_low, at_high = alpha <= low + near, alpha >= high - near
        between = ~at_low & ~at_high
        if problem.smooth:  # the first step finds these α anew, and zeros spare a sum over the rows
            alpha = alpha * ~between
        self.x = np.where(np.append(at_high, [True] * program.m), program.high, program.low)
        self.x[:n][between] = program.reading.many(alpha[between])
        self.free = np.append(_basis(program, alpha, between), np.zeros(program.m, dtype=bool))
        self.can_rise, self.can_fall = (
            np.append(~each, self.free[n:]) for each in (at_high, at_low)
        )
        self.witness: Rationals | None = None

        self.z = zeros(program.m)
        if problem.offset:
            self.z[program.rows.width] = Binary().one(
                unit * (start.theta0 - problem.shift_of_scores(start.theta))
            )
        if program.has_level:
            self.z[-1] = Binary().one(start.level)
        if problem.form.penalty.l1:
            self.z[: problem.d] = Binary().many(start.theta)
        self.unmet = program.combine(between & (alpha != 0), alpha) - program.g - program.h * self.z
        for share, rows in zip(program.shares, (at_low & ~at_high, at_high), strict=True):
            if share:
                self.unmet += program.combine(rows & (program.weights > 0), program.weights) * share
        for column in np.flatnonzero(program.low[n:] != program.high[n:]).tolist():
            place, side = n + column, self.z[column]
            wanted = (
                self.unmet[column]
                if not side
                else program.high[place]
                if side > 0
                else program.low[place]
            )
            self._put(place, self._clipped(place, wanted))
            self.free[place] = not side and self.x[place] == wanted
            self.unmet[column] -= self.x[place]

    def balance(self) -> bool:
        """Whether α is a `witness` once its free entries are changed to make Σαₜaₜ zero."""
        program, rows = self.program, np.flatnonzero(self.free[: self.program.n])
        if program.rows.gram is not None or not 0 < len(rows) * program.m <= _MOST_CELLS:
            return False
        matrix, unmet = program.matrix(rows), self.unmet + self.x[program.n :]
        used = (matrix != 0).any(axis=0) | (unmet != 0)
        change, weights = solved(matrix.T[used], -unmet[used])[0], self.x[: program.n].copy()
        if change is not None:
            weights[rows] += change
            self.witness = weights if weights[rows].min() >= 0 and weights.any() else None
        return self.witness is not None

    def settle(self, seconds: float, deadline: float, tidy: bool, most_alpha: float) -> None:
        """End at the optimum, or with a `witness`. `seconds` is a budget of processor time."""
        program, random, last = self.program, np.random.default_rng(0), thread_time() + seconds
        sizes = np.append(np.ones(program.n), np.full(program.m, 1e3))
        for count in range(200 + 20 * len(self.x)):
            free = np.flatnonzero(self.free)
            rows = np.count_nonzero(free < program.n)
            late = count and (thread_time() > last or perf_counter() > deadline)
            if late or rows * program.m > _MOST_CELLS:
                break
            step = face_step(program, self.x, self.z, self.unmet, free, tidy)
            if step.kind is Kind.SLIDE:
                self._slide(step.dz)
            elif self._advance(free, step):
                if self.witness is not None:
                    return
                if most_alpha < math.inf and floats(self.x[free]).sum() > most_alpha:
                    raise TooLargeError(CANCELS)
                pulls = program.pulls(self.z, self.x, self._movable & ~self.free)
                wrong = np.flatnonzero(self._wrong(pulls))
                if not len(wrong):
                    return
                # Where ties make it go round in a circle, chance breaks them.
                worst = wrong[np.abs(pulls * sizes)[wrong].argmax()]
                self._release(worst if count < program.n + 50 else random.choice(wrong))
        raise TooLargeError("exact arithmetic would take too long on it")

    def centre(self, direction: Rationals) -> tuple[fmpq, fmpq]:
        """Move an optimal z to the middle of its room along a flat direction; gives both ends."""
        program, ends = self.program, []
        rates = program.pulls(direction, None, self._movable)
        if (rates * (self.can_rise & self.can_fall)).any():
            return ZERO, ZERO
        pulls = program.pulls(self.z, self.x, rates != 0)
        for sign in (-1, 1):
            nearest = self._nearest(pulls, sign * rates)
            steps = (self._crossing(place, direction * sign) for place in nearest)
            ends.append(min(steps, default=None))
        back, ahead = ends
        if back is None and ahead is None:
            return ZERO, ZERO
        middle = ahead if back is None else -back if ahead is None else (ahead - back) / 2
        self.z += direction * middle
        self.free &= rates == 0
        half = ZERO if back is None or ahead is None else (ahead + back) / 2
        return -half, half

    @property
    def _movable(self) -> Mask:
        return self.can_rise | self.can_fall

    def _wrong(self, pulls: Array) -> Mask:
        return np.where(pulls > 0, self.can_rise, self.can_fall & (pulls < 0))

    def _advance(self, free: Indices, step: Step) -> bool:
        """Go as far as the bounds allow, and say whether that was all the way."""
        program, length, stop = self.program, ONE if step.kind is Kind.NEWTON else None, None
        for place, change in zip(free.tolist(), step.dx, strict=True):
            end = program.high[place] if change > 0 else program.low[place]
            if change and end is not None:
                room = end - self.x[place]
                if length is None or abs(room) < abs(change * length):
                    length, stop = room / change, place
        if length is None:
            self.witness = zeros(program.n)
            self.witness[free[free < program.n]] = step.dx[free < program.n]
            return True
        for place, value in zip(free.tolist(), self.x[free] + step.dx * length, strict=True):
            self._put(place, value)
        if step.kind is Kind.NEWTON:
            self.z, self.unmet = self.z + step.dz * length, self.unmet * (1 - length)
        if stop is not None:
            self.free[stop] = False
        return stop is None

    def _slide(self, direction: Rationals) -> None:
        """Move z until the first pull that it changes points away from its bound."""
        rates = self.program.pulls(direction, None, self._movable & ~self.free)
        nearest = self._nearest(self.program.pulls(self.z, self.x, rates != 0), rates)[:_FEW_TIES]
        if not len(nearest):
            raise TooLargeError("the problem has no optimum in exact arithmetic")
        length, place = min((self._crossing(each, direction), each) for each in nearest)
        self.z = self.z + direction * length
        self._release(place)

    def _nearest(self, pulls: Array, rates: Array) -> Indices:
        """The x whose pull may be the first to turn, as it changes at these rates."""
        places = np.flatnonzero(self._wrong(rates))
        with np.errstate(over="ignore"):
            steps = np.maximum(-pulls[places] / rates[places], 0.0)
        least = steps.min(initial=np.inf)
        return places[steps <= 1.01 * least] if least else places[steps == 0][:1]

    def _crossing(self, place: int, direction: Rationals) -> fmpq:
        program, index = self.program, np.array([place])
        if place >= program.n:
            pull, rate = self.z[place - program.n], direction[place - program.n]
        else:
            pull = program.exact_pulls(index, self.z, self.x)[0]
            rate = program.exact_pulls(index, direction, None)[0]
        return max(-pull / rate, ZERO)

    def _release(self, place: int) -> None:
        self.free[place] = True
        if (column := place - self.program.n) >= 0:
            self.unmet[column] += self.program.h[column] * self.z[column]
            self.z[column] = ZERO

    def _clipped(self, place: int, value: fmpq | None) -> fmpq:
        low, high = self.program.low[place], self.program.high[place]
        value = high if value is None else min(value, high)
        return value if low is None else max(value, low)

    def _put(self, place: int, value: fmpq) -> None:
        low, high = self.program.low[place], self.program.high[place]
        self.x[place] = value
        self.can_rise[place] = high is None or value != high
        self.can_fall[place] = low is None or value != low


def _basis(program: Program, alpha: Array, between: Mask) -> Mask:
    """The rows to solve for. Of a crowd on the margin, independent ones with room will do."""
    from scipy.linalg import qr

    problem, rows = program.problem, np.flatnonzero(between)
    if problem.smooth or program.rows.gram is not None or len(rows) <= _FEW_ROWS:
        return between
    room = np.minimum(alpha - problem.low, problem.high - alpha)[rows]
    chosen = largest(room * np.random.default_rng(0).random(len(rows)), 20 * program.m)
    rows, room = rows[chosen], room[chosen]
    taken = problem.rows.take(rows).without_empty_columns()
    if taken.n * taken.d > _MOST_CELLS:
        return between
    points = np.column_stack([taken.dense(), np.ones(len(rows)), problem.y[rows]])
    points = points[:, [True] * taken.d + [problem.offset, program.has_level]]
    points *= room[:, None] / np.maximum(np.abs(points).max(axis=0), 1e-300)
    triangle, order = qr(points.T, mode="r", pivoting=True)
    pivots = np.abs(triangle.diagonal())
    basis = np.zeros(program.n, dtype=bool)
    # One more, for a hard margin: a witness is a dependency.
    basis[rows[order[: np.count_nonzero(pivots > 1e-14 * pivots[0]) + problem.hard]]] = True
    return basis

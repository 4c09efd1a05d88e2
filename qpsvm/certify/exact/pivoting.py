"""An active-set method in rationals. From a good float64 answer it takes one step."""

import math
from time import perf_counter, thread_time

import numpy as np
from flint import fmpq

from formulations.base import Answer, Array, Indices, Mask
from qpsvm.certify.exact.face import MOST_CELLS, Kind, Step, face_step
from qpsvm.certify.exact.program import Program
from qpsvm.certify.exact.rationals import ONE, ZERO, Binary, Rationals, floats, zeros
from qpsvm.certify.exact.rows import CANCELS, TooLargeError
from qpsvm.certify.exact.witness import independent_rows

_NEAR_BOUND = 1e-9
_FEW_TIES = 3
_CUBES_A_SECOND = 5e6  # of the number of unknowns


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
        # Of a crowd on the margin, independent rows with room will do, and the others stay put.
        self.free, rows = np.zeros(n + program.m, dtype=bool), np.flatnonzero(between)
        room = np.minimum(alpha - low, high - alpha)[rows]
        self.free[rows if problem.smooth else independent_rows(problem, rows, room)] = True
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

    def settle(self, seconds: float, deadline: float, tidy: bool, most_alpha: float) -> None:
        """End at the optimum, or with a `witness`. `seconds` is a budget of processor time."""
        program, random, last = self.program, np.random.default_rng(0), thread_time() + seconds
        sizes = np.append(np.ones(program.n), np.full(program.m, 1e3))
        for count in range(200 + 20 * len(self.x)):
            free = np.flatnonzero(self.free)
            rows = int(np.count_nonzero(free < program.n))
            late = count and (thread_time() > last or perf_counter() > deadline)
            # One step cannot be interrupted, so a long one is not begun near the deadline.
            late = late or min(rows, program.m) ** 3 / _CUBES_A_SECOND > 1 + max(
                deadline - perf_counter(), 0.0
            )
            if late or rows * program.m > MOST_CELLS:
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
                self._release(int(worst if count < program.n + 50 else random.choice(wrong)))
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

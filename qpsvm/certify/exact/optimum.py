"""The exact optimum of a posed problem, and what it comes to in float64."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from flint import fmpq

from formulations.base import Answer, Array, Examples
from qpsvm.certify.exact.pivoting import Point
from qpsvm.certify.exact.program import Program
from qpsvm.certify.exact.rationals import ONE, ZERO, Binary, Rationals, floats, product, zeros
from qpsvm.certify.exact.rows import ExactMonomials
from qpsvm.certify.exact.witness import balanced

if TYPE_CHECKING:
    from qpsvm.certify.family import FamilyProblem


@dataclass(frozen=True, eq=False)
class Optimum:
    """A settled point. θ₀ is the middle of a range that reaches `room` each way."""

    program: Program
    point: Point
    room: fmpq

    @classmethod
    def near(
        cls,
        problem: FamilyProblem,
        data: Examples,
        reading: Binary,
        start: Answer,
        seconds: float,
        deadline: float = math.inf,
        canonical: bool = True,
        most_alpha: float = math.inf,
    ) -> Self:
        """Unless `canonical`, what is not unique stays as near the start as it can."""
        program, room = Program(problem, data, reading), ZERO
        point = Point(program, start)
        hinted = problem.hard and not start.theta.any()
        if hinted and (found := balanced(problem, program.rows, start.alpha)):
            point.witness = zeros(program.n)
            point.witness[found[0]] = found[1]
        else:
            point.settle(seconds, deadline, canonical, most_alpha)

        def along(theta0: int, level: int) -> Rationals:
            moves = [fmpq(theta0)] * problem.offset + [fmpq(level)] * program.has_level
            return np.append(zeros(program.rows.width), np.array(moves, dtype=object))

        if canonical and point.witness is None:
            if program.has_level and point.z[-1]:
                for theta0 in (-1, 1):  # each class's edge of the margin in turn
                    point.centre(along(theta0, 1))
            if problem.offset:
                room = point.centre(along(1, 0))[1]
        return cls(program, point, room)

    @cached_property
    def witness(self) -> Rationals | None:
        """Weights that sum to 1 in each class, or over all the rows without an offset."""
        ray = self.point.witness
        return (
            None if ray is None else ray * ((1 + self.program.problem.offset) / ray[ray != 0].sum())
        )

    @property
    def alpha(self) -> Rationals:
        return self.point.x[: self.program.n]

    @property
    def theta(self) -> Rationals:
        return self.point.z[: self.program.rows.width]

    @property
    def theta0(self) -> fmpq:
        return self.point.z[self.program.rows.width] if self.program.problem.offset else ZERO

    @property
    def level(self) -> fmpq:
        return self.point.z[-1] if self.program.has_level else ONE

    @cached_property
    def square(self) -> fmpq:
        """‖θ‖²."""
        rows = self.program.rows
        if rows.gram is None:
            return product(self.theta / rows.metric, self.theta)
        signed = self.alpha * self.program.signs
        return product(product(rows.gram, signed), signed)

    @cached_property
    def objective(self) -> fmpq:
        """The dual's, in the common units."""
        program, used = self.program, np.flatnonzero(self.alpha)
        gain = product(self.alpha[used], np.full(len(used), program.target))
        if program.softness:
            gain -= product(self.alpha[used] * program.ridge(used), self.alpha[used]) / 2
        return gain - program.l2 * self.square / 2

    def about_a_row(self) -> Array:
        """A polynomial's scores, θ₀ included, as coefficients of powers of x less a support vector.

        Far from the origin the powers of x itself cancel, and these do not.
        """
        rows, used = self.program.rows, np.flatnonzero(self.alpha)
        assert isinstance(rows, ExactMonomials)
        coefficients = product((self.alpha * self.program.signs)[used], rows.about_first(used))
        coefficients[0] += self.theta0
        return floats(coefficients / (self.level or ONE))

    def rounded(self, level: float | None = None) -> Answer:
        """In the problem's own coordinates, divided by its level or by the one given."""
        program, problem = self.program, self.program.problem
        unit = (self.level if level is None else Binary().one(level)) or ONE
        rows = program.rows
        alpha = np.zeros(program.n)
        support = np.flatnonzero(self.alpha)
        alpha[support] = floats(self.alpha[support] / unit)
        at_level = problem.at_level(float(unit))
        # A bound is the float that the problem has for it, which may be a digit from the nearest.
        alpha = np.where(self.point.can_rise[: program.n], alpha, at_level.high)
        alpha = np.where(self.point.can_fall[: program.n], alpha, at_level.low)
        alpha = alpha.clip(at_level.low, at_level.high)
        if rows.gram is None:
            exact = self.theta * rows.roots
            theta = floats(exact / unit)
        else:
            exact = self.alpha * program.signs
            theta = alpha * program.y * bool(self.square)
        shift = ZERO
        if problem.centre is not None and theta.any():
            shift = product(exact, Binary().many(problem.centre))
        return Answer(theta, float((self.theta0 + shift) / unit), alpha, float(self.level))

    @cached_property
    def shortfalls(self) -> Array:
        """ρ − mₜ, each with its true sign, and zero where it is zero."""
        program, free = self.program, self.point.free
        wanted = (np.arange(len(free)) < program.n) & ~free
        pulls = program.pulls(self.point.z, self.point.x, wanted)[: program.n]
        if program.softness:
            support = np.flatnonzero(self.alpha)
            pulls[support] += floats(program.ridge(support)) * floats(self.alpha[support])
        return pulls

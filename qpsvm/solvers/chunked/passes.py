"""Solve on a sample, then on what each pass brings back, until a pass proves its own point.

The first pass after the survey usually holds every row that matters, and the second proves it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from formulations.base import Answer, Array, Examples
from formulations.formulation import Formulation
from qpsvm.certify.family import FamilyProblem
from qpsvm.certify.offset import best_offset
from qpsvm.certify.pose import pose
from qpsvm.core.attempt import Attempt, Goal
from qpsvm.core.chunked_solution import ChunkedSolution
from qpsvm.core.solution import Solution
from qpsvm.data.chunks import Chunk
from qpsvm.data.dataset import Dataset
from qpsvm.data.rows import Rows
from qpsvm.data.survey import rows_within
from qpsvm.limits import fits_in_memory
from qpsvm.solvers.chunked.blocks import Block, BlockReader
from qpsvm.solvers.chunked.crowds import Cells, Repeats
from qpsvm.solvers.chunked.reduced import Reduced
from qpsvm.solvers.chunked.sieve import TIE, Haul, Sieve, whitening_of
from qpsvm.solvers.table import answer

BAND_CELLS = 1 << 23
_MOST_ROOM = 16  # times that, for a band that has not sufficed
_BYTES_A_BAND_CELL = 64
_MOST_PASSES = 30


class Outcome(NamedTuple):
    """An attempt at `problem`, whose verdict holds for all the rows."""

    problem: FamilyProblem
    solver: str
    attempt: Attempt
    reduced: Reduced | None = None


@dataclass(frozen=True, eq=False)
class Passes:
    """A member of the family on rows in chunks. `data` is their sample."""

    formulation: Formulation
    data: Dataset

    @cached_property
    def sample(self) -> FamilyProblem:
        own = replace(
            self.data, X=self._sample_rows.X, survey=None, source_rows=self._sample_rows.numbers
        )
        problem: Any = pose(self.formulation, own)
        return problem

    def solve(self, solver: str, goal: Goal, start: Answer | None = None) -> Outcome:
        problem = self.sample
        name, found = answer(problem, solver, goal, start and _start_at(problem, start))
        best, point, room, step = None, found.answer, 1, 1.0
        for count in range(_MOST_PASSES):
            if found.refuted or found.answer is None:
                return best if best and not found.refuted else Outcome(problem, name, found)
            reduced = self._gather(point, Outcome(problem, name, found), room=room)
            problem = reduced.to_solve
            name, found = answer(problem, solver, goal, _start_at(problem, point))
            if problem is reduced.to_prove:  # no row was merged
                return Outcome(problem, name, found, reduced)
            if found.answer is None or found.refuted:
                continue
            proof = self._proof(reduced, point, found.answer, goal)
            proof = replace(proof, offsets=found.offsets, rows_seen=found.rows_seen)
            # The way to what was found leads down, but a thin sample may have overshot.
            if best is None or problem.hard or proof.ok or _is_lower(proof, best.attempt):
                best, target = Outcome(reduced.to_prove, name, proof, reduced), found.answer
                step = min(1.0, 2 * step)
            else:
                step /= 4
            room = self._grown(room) if count > 1 or step < 1 else room
            last, point = point, _toward(best.attempt.answer, target, step)
            is_stuck = np.array_equal(point.theta, last.theta) and point.theta0 == last.theta0
            if proof.ok or goal.expired or (is_stuck and count > 3):
                break
        return best or Outcome(problem, name, Attempt())

    def check(self, given: Answer, goal: Goal) -> Outcome:
        """Judge an answer in the user's coordinates, with what it lacks at its best value."""
        sample, alpha = self.sample, given.alpha
        near = Outcome(sample, *answer(sample, "auto", goal))
        level = 1.0
        if sample.form.nu is not None and alpha is not None:
            level = sample.least_sum / (float(alpha.sum()) or 1.0)
        point = replace(given, alpha=None, level=level)
        if point.theta is None:
            at_origin = self._gather(replace(sample.origin(), level=level), near, alpha, 0)
            v = at_origin.to_prove.weighted_sum(at_origin.multipliers(None, level))
            point = replace(point, theta=sample.penalty.theta_of(v))
        point = self._with_offset(point, near)
        reduced = self._gather(point, near, alpha)
        problem = reduced.to_prove
        if alpha is not None or problem.smooth:
            return Outcome(problem, "", self._proof(reduced, point, None, goal), reduced)
        found = answer(reduced.to_solve, "auto", goal, _start_at(reduced.to_solve, point))[1]
        lender = found.answer if found.answer and not found.refuted else reduced.to_solve.origin()
        proof = self._proof(reduced, replace(point, level=lender.level), lender, goal)
        if sample.form.nu is not None and not proof.ok:
            level = problem.best_level(point.theta, point.theta0, None)
            proof = self._proof(reduced, replace(point, level=level), lender, goal)
        return Outcome(problem, "", proof, reduced)

    def solution(self, small: Solution, outcome: Outcome, alpha: Any = None) -> ChunkedSolution:
        """From the solution on the outcome's own rows. `alpha` may have been given."""
        fields = {name: vars(small)[name] for name in Solution.__dataclass_fields__}
        fields |= {"data": self.data.without_rows(), "variables": _not_by_row(small.variables)}
        fields |= {"multipliers": _not_by_row(small.multipliers), "raw_kkt": small.kkt}
        counted: dict[str, Any] = {}
        if small.witness is not None:
            counted["witness_rows"] = rows, weights = small.witness_rows
            fields["witness"] = self._lazily(
                partial(_listed, dict(zip(rows, weights, strict=True)))
            )
        if small.has_classifier and outcome.reduced is not None:
            point, chunks = outcome.attempt.answer, self.data.survey.chunks
            fields["margins"] = self._lazily(partial(_margins, point, self.sample.centre))
            if alpha is None:
                alpha = chunks.lazily(outcome.reduced.spread(small.alpha), self._sizes, np.empty(0))
            fields["alpha"], counted = alpha, outcome.reduced.tallies(small.margins, small.alpha)
        numbers = self._lazily(lambda block: block.numbers, np.intp)
        found = ChunkedSolution(
            **fields, row_numbers=numbers, row_signs=self._lazily(lambda block: block.y)
        )
        vars(found).update(counted)
        return found

    def _proof(self, reduced: Reduced, point: Answer, lender: Answer | None, goal: Goal) -> Attempt:
        """The pass's verdict on its own point."""
        problem = reduced.to_prove
        if problem.smooth and reduced.held.alpha is None:
            whole = problem.complete(replace(point, alpha=None), goal.tol)
        else:
            whole = replace(point, alpha=reduced.multipliers(lender, point.level))
        report = problem.certify(whole, goal.tol, goal.deadline)
        if problem.smooth and not report.ok:  # a mean by a wrong α does not have its rows' loss
            size = problem.penalty.value(problem.rows, point.theta)
            report = replace(report, objective=size + reduced.whole_loss(report.margins))
        return Attempt(whole, report, raw=whole)

    def _with_offset(self, point: Answer, near: Outcome) -> Answer:
        """With θ₀ moved to the centre or, if it is missing, at its best for this θ."""
        if point.theta0 is not None:
            return replace(point, theta0=point.theta0 + self.sample.shift_of_scores(point.theta))
        point = replace(point, theta0=best_offset(self.sample, point.theta))
        for _ in range(_MOST_PASSES * self.sample.offset):
            reduced, before = self._gather(point, near), point.theta0
            point = replace(point, theta0=best_offset(reduced.to_solve, point.theta))
            trusted = TIE if self.sample.smooth else max(reduced.sieve.width, TIE)
            if abs(point.theta0 - before) < trusted:
                break
        return point

    def _gather(self, point: Answer, near: Outcome, alpha: Any = None, room: float = 1) -> Reduced:
        """One pass. `near` has multipliers for any crowd on the margin."""
        sample, chunks = self.sample, self.data.survey.chunks
        most = room * rows_within(BAND_CELLS, sample.d)
        point = replace(point, alpha=None)
        sieve = Sieve(self._reader, sample.form, point, sample.centre, self._whitening, math.inf)
        if alpha is not None:
            chunks = chunks.with_alpha(alpha, self._sizes)
        if self.data.total_rows > most:
            sieve = replace(sieve, repeats=self._repeats if alpha is None else None)
            rows = sieve.sort(self._sample_rows)
            copies = self.data.survey.copies[self.data.row_numbers] * (rows.repeats < 0)
            is_tied = rows.distances <= TIE
            if copies @ is_tied > most / 2 and not sample.smooth:
                sieve = replace(sieve, cells=self._cells(sieve, is_tied & (copies > 0), near))
                copies = copies * ~(is_tied & np.isin(sample.y, list(sieve.cells)))
            order = np.argsort(rows.leeway)
            beyond = rows.leeway[order][np.cumsum(copies[order]) > most]
            fitting = beyond[0] * (1 - 1e-9) if len(beyond) else math.inf
            sieve = replace(sieve, width=min(fitting, 1e300))
        solved, found = near.problem.data, near.attempt.answer or near.problem.origin()
        last = Block(solved.X, solved.y, solved.weights, solved.row_numbers)
        support = last.take(np.flatnonzero(found.alpha * sample.hard))
        return Reduced(sieve, chunks.fold(sieve, Haul.joined), sample, self._sample_rows, support)

    def _grown(self, room: int) -> int:
        size = 2 * room * rows_within(BAND_CELLS, self.data.d) * self.data.d
        return 2 * room if room < _MOST_ROOM and fits_in_memory(_BYTES_A_BAND_CELL * size) else room

    def _cells(self, sieve: Sieve, is_tied: Any, near: Outcome) -> dict[float, Cells]:
        sample, (problem, _, attempt, _), cells = self.sample, near, {}
        point, found = sieve.point, attempt.answer or problem.origin()
        own = problem.at_level(found.level)
        if own.hard:
            shares = (found.alpha > 0).astype(float)
        else:
            shares = (found.alpha - own.low) / np.where(own.costs, own.high - own.low, 1)
        on_margin = np.abs(bool(point.level) - problem.margins(point.theta, point.theta0)) <= TIE
        for sign in np.unique(sample.y[is_tied]).tolist():
            crowd = np.flatnonzero(is_tied & (sample.y == sign))
            index = np.flatnonzero(on_margin & (own.y == sign))
            solved = Examples(own.rows.take(index).dense(), shares[index], own.data.weights[index])
            rows = sample.rows.take(crowd).dense()
            cells[sign] = Cells.fitted(rows, sample.data.weights[crowd], solved)
        return cells

    def _lazily(self, of_block: Callable[[Block], Any], kind: type = float) -> Any:
        reader = self._reader

        def of_chunk(chunk: Chunk) -> Array:
            return np.concatenate([np.empty(0, kind), *map(of_block, reader(chunk))])

        return self.data.survey.chunks.lazily(of_chunk, self._sizes, np.empty(0, kind))

    @cached_property
    def _sample_rows(self) -> Block:
        data = self.data
        return Block(
            Rows(data.X).dense(), data.y, data.weights, data.survey.numbers[data.row_numbers]
        )

    @cached_property
    def _whitening(self) -> Array:
        return whitening_of(self.sample.rows, self.data.weights)

    @cached_property
    def _reader(self) -> BlockReader:
        return BlockReader.like(self.data)

    @cached_property
    def _repeats(self) -> Repeats | None:
        return Repeats.in_sample(self.sample.data, rows_within(BAND_CELLS, self.data.d) // 2)

    @cached_property
    def _sizes(self) -> list[int]:
        return self.data.survey.sizes(self.data)


def _start_at(problem: FamilyProblem, point: Answer) -> Answer:
    """The classifier, with each α where its margin puts it."""
    own, loss = problem.at_level(point.level), problem.form.loss
    shortfalls = 1 - problem.margins(point.theta, point.theta0)
    if loss.q:
        return replace(point, alpha=own.costs * (shortfalls / loss.q).clip(loss.lo, loss.hi))
    return replace(point, alpha=np.where((shortfalls > TIE) & (not own.hard), own.high, own.low))


def _is_lower(one: Attempt, other: Attempt) -> bool:
    return one.report.objective <= other.report.objective + 1e-12 * abs(other.report.objective)


def _toward(start: Answer, end: Answer, step: float) -> Answer:
    """That share of the way, which for a ν-SVM is straight before the division by its level."""
    if step == 1:
        return end
    level = (1 - step) * start.level + step * end.level
    along = step * end.level / level if level else step
    theta = (1 - along) * start.theta + along * end.theta
    return Answer(theta, (1 - along) * start.theta0 + along * end.theta0, None, level)


def _margins(point: Answer, centre: Array | None, block: Block) -> Array:
    return block.y * (Rows(block.X, centre).scores(point.theta) + point.theta0)


def _listed(values: dict[int, float], block: Block) -> Array:
    found, rows = np.zeros(len(block.y)), np.flatnonzero(np.isin(block.numbers, list(values)))
    found[rows] = [values[each] for each in block.numbers[rows]]
    return found


def _not_by_row(named: Any) -> dict[str, Array]:
    return {name: each for name, each in named.items() if name not in ("margin", "slack")}

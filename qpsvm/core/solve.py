"""The one pipeline: data → problem → a solver's attempts → the check → Solution."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any, Unpack

from formulations.base import Answer, Declaration
from formulations.errors import InputError
from formulations.formulation import Formulation
from qpsvm.certify.family import FamilyProblem
from qpsvm.certify.pose import pose, pose_parts
from qpsvm.core.attempt import DEFAULT_TOL, Attempt, Goal
from qpsvm.core.inputs import DataOptions, any_data, fitted, prepare
from qpsvm.core.multiclass import MulticlassSolution
from qpsvm.core.problem import Problem
from qpsvm.core.solution import Classifier, Solution, Status
from qpsvm.data.dataset import Dataset, OrSeveral
from qpsvm.data.labels import Multiclass
from qpsvm.data.weights import ClassWeight
from qpsvm.kernels.rows import ABOUT_A_ROW
from qpsvm.solvers.chunked.passes import Passes
from qpsvm.solvers.cvxpy.quirks import solver_name
from qpsvm.solvers.cvxpy.run import require_declarable
from qpsvm.solvers.table import answer, solvers_for
from qpsvm.solvers.vertex import at_vertex
from qpsvm.threads import ONE_THREAD, threads_for

_RAW_SECONDS = 0.1  # of exact arithmetic on an answer that is only reported
_RESCALE = "Standardize the columns, drop any that repeat others, and keep C and γ moderate."


def solve(
    formulation: Formulation,
    X: Any,
    y: Any = None,
    *,
    solver: str = "auto",
    tol: float = DEFAULT_TOL,
    time_limit: float | None = None,
    polish: bool = True,
    warm_start: Solution | MulticlassSolution | None = None,
    sample_weight: Any = None,
    class_weight: ClassWeight = None,
    positive: Any = None,
    classes: Any = None,
    multiclass: Multiclass | None = None,
    extra: Mapping[str, Any] | None = None,
    standardize: bool = False,
    features: Callable[[Any], Any] | None = None,
) -> Solution | OrSeveral:
    """Solve a formulation on the data, and check the answer from the data.

    Bad input raises `InputError`. A solve that ends badly still returns, with its status.

    Args:
        formulation: The problem, such as `SoftMargin(C=1)`.
        X: An array, a sparse matrix, a DataFrame, a `Dataset`, or a Dask array or DataFrame.
        y: A label for each row. Of two labels, the greater is +1.
        solver: "auto", "native", or one of cvxpy's, which is never swapped for another.
        tol: The largest relative duality gap that counts as optimal; 1e-8 by default.
        time_limit: Seconds. The best answer so far is kept when they run out.
        polish: Whether a cvxpy solver is helped. If not, it gets all the rows, once.
        warm_start: A solution on the same rows, for the native solver to start from.
        sample_weight: A row of weight w counts as if it stood w times.
        class_weight: A factor on the weights for each label, or "balanced". It has no part in
            standardizing or in γ. It may name an absent class once it names all the others.
        positive: The class that is +1. It is set against all the others.
        classes: A pair of classes. Only their rows are kept, with their own row numbers.
        multiclass: "ovo" or "ovr". The result is then a `MulticlassSolution`.
        extra: More data for each row, by name, for a formulation of your own.
        standardize: Give each column mean 0 and variance 1. θ is then in the new units.
        features: A function from X to φ(X). It runs after standardizing, and on new rows too.
    """
    began = perf_counter()
    goal, solver = Goal.starting_now(tol, time_limit, polish), solver_name(solver)
    options = DataOptions(
        sample_weight=sample_weight,
        class_weight=class_weight,
        positive=positive,
        classes=classes,
        extra=extra,
        standardize=standardize,
        features=features,
    )
    formulation, data = fitted(formulation, any_data(formulation, X, y, options, multiclass))
    solution = solve_prepared(formulation, data, solver, goal, warm_start)
    vars(solution)["seconds"] = perf_counter() - began
    return solution


def solve_prepared(
    formulation: Formulation, data: Dataset, solver: str, goal: Goal, warm_start: Any = None
) -> Solution | OrSeveral:
    """`solve`, for a formulation and data that `fitted` has given."""
    if not data.has_parts and data.survey is not None:
        return solved_in_chunks(Passes(formulation, data), solver, goal, warm_start)
    if not data.has_parts:
        return _solved(pose(formulation, data), solver, goal, warm_start)
    earlier, parts = getattr(warm_start, "parts", {}), {}
    if warm_start is not None and earlier.keys() != data.several.parts.keys():
        raise _on_other_data(warm_start)
    if data.survey is not None:
        for name, (_, part) in zip(data.several.parts, data.parts(), strict=True):
            parts[name] = solve_prepared(
                formulation, part, solver, replace(goal, methods={}), earlier.get(name)
            )
        return MulticlassSolution(formulation, data.without_rows(), parts)
    with threads_for(data.X.size):
        for name, problem in zip(data.several.parts, pose_parts(formulation, data), strict=True):
            own_goal = replace(goal, methods={})
            parts[name] = _solved(problem, solver, own_goal, earlier.get(name))
    return MulticlassSolution(formulation, data, parts)


def _solved(problem: Problem, solver: str, goal: Goal, earlier: Any) -> Solution:
    began = perf_counter()
    name, attempt = answer(problem, solver, goal, _start(earlier, problem))
    solution = conclude(problem, attempt, name, goal)
    vars(solution)["seconds"] = perf_counter() - began
    return solution


def solved_in_chunks(passes: Passes, solver: str, goal: Goal, earlier: Any = None) -> Solution:
    start, goal = None, replace(goal, breaks_ties=False)
    if earlier is not None and getattr(earlier, "theta", None) is not None:
        if earlier.data.d != passes.data.d:
            raise _on_other_data(earlier)
        start = Answer(earlier.theta, earlier.theta0 + passes.sample.shift_of_scores(earlier.theta))
    outcome = passes.solve(solver, goal, start)
    return passes.solution(
        conclude(outcome.problem, outcome.attempt, outcome.solver, goal), outcome
    )


def declare(
    formulation: Formulation, X: Any, y: Any = None, **options: Unpack[DataOptions]
) -> Declaration:
    """Write the formulation out as a cvxpy problem on this data, without solving it.

    The keywords are those of `solve`. Rows with no weight are left out.
    """
    formulation, data = prepare(formulation, X, y, options)
    require_declarable(data, formulation.kernel)
    return formulation.declare(data.weighted_rows())


def conclude(problem: Problem, attempt: Attempt, solver: str, goal: Goal) -> Solution:
    """A settled attempt in the user's terms. The check gives its status, never the solver."""
    status, message = _verdict(problem, attempt, solver, goal)
    is_polished = attempt.raw is not attempt.answer
    found: dict[str, Any] = {"methods": tuple(goal.methods), "rows_seen": attempt.rows_seen}
    if attempt.witness is not None and attempt.refuted:
        found["witness"] = attempt.witness.weights
    elif attempt.witness is not None and not attempt.ok:
        found["margin_bound"] = attempt.witness.margin_bound
    if attempt.ok and goal.breaks_ties and isinstance(problem, FamilyProblem):
        if problem.formulation.kernel is None:
            found["break_ties"] = partial(_break_ties, attempt.answer, goal.polish)
        else:  # the classifier itself is made of α
            with ONE_THREAD:
                tied, found["alpha_unique"] = at_vertex(problem, attempt.answer, attempt.report)
            # An answer that is written about its first support vector has to keep that one.
            may_move = goal.polish and ABOUT_A_ROW not in attempt.answer.variables
            attempt = replace(attempt, answer=tied) if may_move else attempt
    if attempt.answer is not None and not attempt.refuted:
        found |= problem.findings(attempt.answer, attempt.report)
        if attempt.offsets is not None:
            found["theta0_interval"] = tuple(
                found["theta0"] + (end - attempt.answer.theta0) for end in attempt.offsets
            )
        found["raw_kkt"] = found["kkt"]
        if is_polished and attempt.raw is not None:
            found["raw_kkt"] = problem.certify(attempt.raw, goal.tol, perf_counter() + _RAW_SECONDS)
    message = " ".join(filter(None, (message, attempt.message)))
    return Solution(problem.formulation, problem.data, status, solver, message, **found)


def _break_ties(found: Answer, may_move: bool, solution: Solution) -> dict[str, Any]:
    """The problem is posed anew, so that a solution need not hold on to it."""
    form = solution.formulation.common_form(solution.data)
    if form is not None and not form.penalty.is_plain:
        return {"alpha_unique": bool(form.loss.q) or None}
    if not solution.data.is_as_given:
        return {}
    problem: Any = pose(solution.formulation, solution.data)
    with problem.threads():
        tied, is_unique = at_vertex(problem, found, solution.kkt)
    if tied is found or not may_move:
        return {"alpha_unique": is_unique}
    tied.alpha.setflags(write=False)
    multipliers = problem.findings(tied, solution.kkt).get("multipliers", {})
    return {"alpha": tied.alpha, "multipliers": multipliers, "alpha_unique": is_unique}


def _start(earlier: Solution | None, problem: Problem) -> Answer | None:
    if earlier is None:
        return None
    if earlier.data.has_parts:
        raise _on_other_data(earlier)
    same_columns = (
        earlier.theta is None or problem.formulation.kernel or earlier.data.d == problem.d
    )
    if earlier.data.n != problem.n or not same_columns:
        raise _on_other_data(earlier)
    return problem.start_from(earlier)


def _on_other_data(earlier: Classifier) -> InputError:
    return InputError(f"warm_start is a solution on other data: {earlier.data.summary}")


def _verdict(problem: Problem, attempt: Attempt, solver: str, goal: Goal) -> tuple[Status, str]:
    if attempt.refuted:
        return Status.NOT_SEPARABLE, _not_separable(problem.formulation.offset)
    if attempt.ok:
        if attempt.answer.theta.any() and attempt.answer.level:
            return Status.OPTIMAL, ""
        proved = attempt.report.theta_norm == 0 and "exact" in goal.methods
        claim = "The optimum has θ = 0" if proved else "θ = 0 is optimal to within tol"
        return Status.OPTIMAL, f"{claim}, so every row gets the same score."
    if problem.formulation.problem_kind != "convex":  # its solver tells the story
        return Status.LIMIT if attempt.out_of_iterations else Status.INACCURATE, ""
    if goal.expired:
        return Status.LIMIT, "The time limit ran out. Allow more time, or loosen tol."
    if attempt.answer is None and attempt.claim == "solver_error" and attempt.message:
        return Status.FAILED, f"{solver} failed."  # its own error follows
    advice = _advice(problem, attempt, solver, goal)
    if attempt.report is not None and attempt.report.undecided and not attempt.claim:
        return Status.INACCURATE, f"It is not verified: {attempt.report.undecided}. {advice}"
    if attempt.out_of_iterations:
        return Status.LIMIT, f"{solver} ran out of iterations. {advice}"
    said = f'{solver} said "{attempt.claim}"' if attempt.claim else f"{solver} stopped"
    if attempt.answer is None and attempt.witness is None:
        return Status.FAILED, f"{said} and left no answer to check. {advice}"
    return Status.INACCURATE, f"{said}, but the check does not bear it out. {advice}"


def _advice(problem: Problem, attempt: Attempt, solver: str, goal: Goal) -> str:
    if attempt.claim.startswith(("infeasible", "unbounded")) and problem.formulation.lists_by_name:
        return (
            "That claim is not verified: see whether the constraints can hold together and keep "
            "the objective from falling without end."
        )
    other = next((each.name for each in solvers_for(problem, "auto") if each.name != solver), None)
    untried = other and (other == "native" or "exact" not in goal.methods)
    advice = f'Try solver="{other}", or standardize the columns.' if untried else _RESCALE
    if attempt.witness is None or attempt.witness.margin_bound == math.inf:
        return advice
    bound = f"No separator has a margin above {attempt.witness.margin_bound:.3g}."
    return f"{bound} {advice if untried else 'Use the soft margin.'}"


def _not_separable(offset: bool) -> str:
    proof = (
        "No hyperplane separates the classes: the witness is a point in both convex hulls."
        if offset
        else "No hyperplane through the origin separates the classes: the witness weights the "
        "rows so that Σwₜyₜxₜ = 0."
    )
    return f"{proof} Use the soft margin{'' if offset else ', or allow an offset'}."

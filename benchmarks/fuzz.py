"""Hold qpsvm's verdicts on nasty small problems against rational arithmetic.

python benchmarks/fuzz.py [COUNT] [--first SEED]
"""

import argparse
import math
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
import rational_judge as judge
from joblib import Parallel, delayed
from rational_judge import exactly
from scipy import sparse
from sections import linked_table, markdown_table, write_section

import qpsvm

TOL = Fraction(1, 10**8)
THETA_TOL = Fraction(1001, 10**6)
DIGIT = Fraction(1, 2**52)
LOSSES: dict[str, tuple[Any, dict[str, Any]]] = {
    "soft": (qpsvm.SoftMargin, {}),
    "soft dual": (qpsvm.SoftMarginDual, {}),
    "squared hinge": (qpsvm.SquaredHinge, {"hi": None, "q": Fraction(1, 2)}),
    "Huber": (qpsvm.HuberSVM, {"q": Fraction(1, 2)}),
    "pinball": (qpsvm.PinballSVM, {"lo": Fraction(-1, 2)}),
    "least squares": (qpsvm.LeastSquaresSVM, {"lo": None, "hi": None, "q": Fraction(1, 2)}),
    "L1": (qpsvm.L1SVM, {"l1": Fraction(1), "l2": Fraction(0)}),
    "elastic net": (qpsvm.ElasticNetSVM, {"l1": Fraction(1, 2), "l2": Fraction(1, 2)}),
}
ROUTES = (*LOSSES, "soft", "hard", "hard", "hinge", "ν", "zero-one", "poly", "poly", "RBF", "Gram")
NOT_LINEAR = ("poly", "RBF", "Gram", "zero-one")


@dataclass(frozen=True)
class Case:
    route: str
    formulation: qpsvm.Formulation
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    problem: judge.Problem
    unit: Fraction = Fraction(1)

    def run(self, function: Callable[..., Any], **options: Any) -> Any:
        return function(self.formulation, self.X, self.y, sample_weight=self.weights, **options)


def nasty_rows(random: np.random.Generator, most_rows: int) -> tuple[Any, Any]:
    n, d = random.integers(2, most_rows + 1), random.choice([1, 1, 2, 2, 3, 5])
    kind = random.integers(4)
    X = random.integers(-3, 4, (n, d)) * 1.0 if kind < 2 else random.normal(size=(n, d))
    X = X.round(1) if kind == 2 else X
    y = np.where(X[:, 0] + random.choice([0, 1, 10]) * random.normal(size=n) > 0, 1, -1)
    y[:2] = 1, -1
    if random.random() < 0.2:
        X[-1] = X[0] + random.choice([0, 1e-13, 1e-7]) * random.normal(size=d)
    if d > 1 and random.random() < 0.2:
        X[:, -1] = X[:, :-1].sum(axis=1) * random.choice([0, 1, 0.1])
    trouble = random.integers(6)
    if trouble in (1, 4):
        X = X + 10.0 ** random.integers(2, 13) * random.choice([0, 1, 1.7], d)
    if trouble == 2:
        X = X * 10.0 ** random.integers(-12, 13)
    if trouble in (3, 4):
        X = X * 10.0 ** random.integers(-9, 10, d)
    return X, y


def make_case(seed: int, most_rows: int = 9) -> Case:
    random = np.random.default_rng(seed)
    route = ROUTES[seed % len(ROUTES)]
    X, y = nasty_rows(random, 6 if route == "zero-one" else most_rows)
    weights = random.integers(1, 4, len(y)) * 1.0 if random.random() < 0.25 else np.ones(len(y))
    C, offset = float(10.0 ** random.choice([-8, -3, -1, 0, 0, 0, 2, 4, 8])), random.random() < 0.8
    problem = judge.Problem(exactly(X), y.astype(object), exactly(weights) * Fraction(C), offset)
    total, unit, member = Fraction(weights.sum()), Fraction(1), route
    kernel: Any = None
    if route in ("poly", "RBF", "Gram"):
        member = str(random.choice(["soft dual", "soft dual", "hard", "ν", "squared hinge"]))
        gamma, degree = float(10.0 ** random.choice([-8, -2, 0, 0, 2])), int(random.integers(2, 4))
        kernel = qpsvm.RBF(gamma) if route == "RBF" else qpsvm.Polynomial(degree, gamma)
        described = (
            ("rbf", Fraction(gamma)) if route == "RBF" else ("poly", Fraction(gamma), 1, degree)
        )
        problem = replace(problem, kernel=described)
        if route == "Gram" and np.abs(kernel(X, X)).max() < 1e100:
            # Its values are the problem, unless rounding has made them indefinite.
            given = exactly((kernel(X, X) + kernel(X, X).T) / 2)
            anchored = given - given[0] - given[:, :1] + given[0, 0] if offset else given
            if judge.is_semidefinite(anchored):
                problem = replace(problem, kernel=("given", anchored))
            kernel, X = "precomputed", given.astype(float)
    if member in LOSSES:
        kind, shape = LOSSES[member]
        formulation, problem = kind(C), replace(problem, **shape)
    elif member == "hard":
        formulation, problem = qpsvm.HardMargin(), replace(problem, hi=None)
    elif member == "hinge":
        formulation, unit = qpsvm.RegularizedHinge(C), Fraction(C)
        problem = replace(problem, costs=exactly(weights) / total / unit)
    elif member == "ν":
        nu = random.choice([0.1, 0.5, 0.9]) * (1 - abs(weights @ y) / weights.sum())
        formulation = qpsvm.NuSVM(nu)
        problem = replace(problem, costs=exactly(weights) / total, nu=Fraction(nu))
    else:
        formulation = qpsvm.ZeroOne(C)
    formulation = formulation.with_params(offset=offset, kernel=kernel)
    X = sparse.csr_array(X) if random.random() < 0.1 and route != "Gram" else X
    return Case(route, formulation, X, y, weights, problem, unit)


def faults_of_classifier(
    p: judge.Problem, best: judge.Optimum, theta: Any, theta0: Any
) -> Iterator[str]:
    """What is wrong with a plain θ and θ₀, given that each may be a few digits off."""
    theta, theta0, level = exactly(theta), Fraction(theta0), 1
    if p.nu is not None and theta.any():  # they are divided by a ρ that need not be unique
        level = best.theta @ theta / (theta @ theta)
        theta, theta0 = level * theta, level * theta0
    elif p.nu is not None:
        level = 0
    if p.l2 and (theta - best.theta) @ (theta - best.theta) > THETA_TOL**2 * best.square:
        yield "θ is far from the optimum"
    reach = 16 * DIGIT * (np.abs(p.X) @ np.abs(theta) + abs(theta0) + level)
    shortfalls = level - p.y * (p.X @ theta + theta0)
    shortfalls -= np.clip(shortfalls, -reach, reach)
    if p.hard and shortfalls.max() > 2 * TOL:
        yield "it does not separate"
    cost = p.l1 * np.abs(theta).sum() + p.l2 * (theta @ theta) / 2 + p.total_loss(shortfalls)
    earned = (p.nu or 0) * level * p.costs.sum()
    if cost - earned - best.objective > 4 * TOL * cost + 64 * DIGIT * earned:
        yield "its objective is too high"


def faults_of_solution(case: Case, found: Any, best: judge.Optimum | None) -> Iterator[str]:
    p = case.problem
    if found.status == "not_separable" and best is not None:
        yield "it can be separated"
    if best is not None and found.margin_bound is not None and found.margin_bound < math.inf:
        yield from ["margin_bound is false"] * (Fraction(found.margin_bound) ** 2 * best.square < 1)
    if best is None:
        yield from ["it cannot be separated"] * (found.status == "optimal")
        return
    if found.theta is not None and found.kkt.theta_bound < math.inf:
        apart = exactly(found.theta) - best.theta
        yield from ["theta_bound is false"] * (apart @ apart > Fraction(found.kkt.theta_bound) ** 2)
    if found.status != "optimal":
        return
    if "optimum has θ = 0" in found.message and best.square:
        yield "θ is not 0"
    error = abs(Fraction(found.objective) / case.unit - best.objective)
    if error > (200 if p.nu or case.route == "Gram" else 2) * TOL * abs(best.objective):
        yield "the objective that it reports is wrong"
    if p.nu is None and case.route != "Gram" and error > found.kkt.absolute_gap:
        yield "absolute_gap is false"
    if found.theta is not None:
        yield from faults_of_classifier(p, best, found.theta, found.theta0)
    elif p.nu is None:
        shortfalls = 1 - p.y * exactly(found.decision_function(case.X))
        ideal = 1 - p.y * (best.scores + best.theta0)
        shortfalls -= shortfalls.clip(-THETA_TOL, THETA_TOL)
        shortfalls *= 1 - THETA_TOL
        lost = p.total_loss(shortfalls) - p.total_loss(ideal)
        if lost > 4 * TOL * best.objective or (p.hard and shortfalls.max() > 0):
            yield "its predictions are wrong"
        if abs(found.theta_norm**2 - best.square) > 3 * THETA_TOL * best.square + 1e-300:
            yield "‖θ‖ is wrong"


def faults_of_check(case: Case, best: judge.Optimum, random: np.random.Generator) -> Iterator[str]:
    """The optimum must pass once rounded, and no answer near it may pass that is wrong."""
    p, level = case.problem, best.level or 1
    rounded = {"theta0": float(best.theta0 / level), "alpha": (best.alpha / level).astype(float)}
    if best.theta is not None:
        rounded["theta"] = (best.theta / level).astype(float)
    for parts in (rounded, {name: rounded[name] for name in rounded if name != "alpha"}):
        if len(parts) > 1 and case.route != "Gram" and not case.run(qpsvm.check, **parts).ok:
            yield f"the optimum is rejected, given {', '.join(parts)}"
    if best.theta is not None:
        size = 10.0 ** random.integers(-13, 0)
        theta = rounded["theta"] * (1 + size * random.normal(size=len(best.theta)))
        theta0 = rounded["theta0"] + p.offset * size * random.normal()
        verdict = case.run(qpsvm.check, theta=theta, theta0=theta0)
        if verdict.ok and "as it prints" not in verdict.kkt.verdict:
            yield from (
                f"check passes it, but {each}"
                for each in faults_of_classifier(p, best, theta, theta0)
            )
        apart = exactly(theta) - best.theta
        if (
            verdict.kkt.theta_bound < math.inf
            and apart @ apart > Fraction(verdict.kkt.theta_bound) ** 2
        ):
            yield "check's theta_bound is false"


def trial(seed: int, most_rows: int = 9) -> tuple[str, bool, list[str]]:
    """The route, whether the default solver verified it, and all that was wrong."""
    case, random = make_case(seed, most_rows), np.random.default_rng([seed, 1])
    found = case.run(qpsvm.solve)
    verified = found.status in ("optimal", "not_separable")
    if case.route == "zero-one":
        least = judge.zero_one_optimum(case.problem)
        wrong = verified and abs(found.objective - least) > 2e-6 * least
        return case.route, verified, ["the objective is wrong"] * wrong
    best = judge.optimum(case.problem)
    faults = [*faults_of_solution(case, found, best)]
    if seed % 5 == 0:
        solver, polish = random.choice(["clarabel", "osqp"]), random.random() < 0.7
        named = case.run(qpsvm.solve, solver=solver, polish=polish)
        faults += [f"{solver}: {each}" for each in faults_of_solution(case, named, best)]
    if best is not None:
        faults += faults_of_check(case, best, random)
    return case.route, verified, faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", nargs="?", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0, help="any other leaves the manual alone")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.count)
    tried, unverified, wrong = Counter[str](), Counter[str](), Counter[str]()
    results = Parallel(-1, return_as="generator")(map(delayed(trial), seeds))
    for seed, (route, verified, faults) in zip(seeds, results, strict=True):
        tried[route] += 1
        unverified[route] += not verified
        wrong[route] += bool(faults)
        if faults:
            print(f"seed {seed}, {route}: {'; '.join(faults)}", flush=True)
    lines = [
        [route, *(f"{each[route]:,}" for each in (tried, unverified, wrong))] for route in tried
    ]
    print(markdown_table(header := ["Route", "Problems", "Not verified", "Wrong"], lines))
    if options.first == 0 and options.count >= 10_000:
        linear = [route for route in tried if route not in NOT_LINEAR]
        open_ones, all_ones = (sum(each[route] for route in linear) for each in (unverified, tried))
        write_section(
            "fuzz",
            f"Of {tried.total():,} problems, {wrong.total()} are wrong. Of the {all_ones:,} linear "
            f"ones, {open_ones} are not verified: {linked_table('fuzz', header, lines)}.",
        )
    sys.exit(wrong.total() > 0)


if __name__ == "__main__":
    main()

"""The true optimum of a small problem, in Python's own fractions. It shares nothing with qpsvm.

The dual is written as a linear complementarity problem and solved by Lemke's method, with the
lexicographic rule against cycling. On a convex problem that ends at the optimum or proves that the
dual is unbounded.
"""

import decimal
import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np


def exactly(values: Any) -> Any:
    return np.vectorize(Fraction, otypes=[object])(np.asarray(values, dtype=object))


@dataclass(frozen=True)
class Problem:
    """min l1‖θ‖₁ + l2·½‖θ‖² + Σ cₜ·ℓ(ρ − mₜ) − ν·ρ·Σc, where ρ is 1 unless there is a ν.

    ℓ(u) is the most of a·u − q·a²/2 for a from `lo` to `hi`, where None is no bound.
    """

    X: Any
    y: Any
    costs: Any
    offset: bool
    lo: Fraction | None = Fraction(0)
    hi: Fraction | None = Fraction(1)
    q: Fraction = Fraction(0)
    l1: Fraction = Fraction(0)
    l2: Fraction = Fraction(1)
    nu: Fraction | None = None
    kernel: tuple | None = None  # ("poly", γ, coef0, degree), ("rbf", γ) or ("given", K)

    @property
    def hard(self) -> bool:
        return self.hi is None and not self.q

    @cached_property
    def gram(self) -> Any:
        products = self.X @ self.X.T
        if self.kernel is None:
            return products
        name, gamma, *rest = self.kernel
        if name == "given":
            return gamma
        if name == "poly":
            return (gamma * products + rest[0]) ** rest[1]
        squares = products.diagonal()
        exponents = gamma * (2 * products - squares - squares[:, None])
        return np.vectorize(_exp, otypes=[object])(exponents)

    def loss(self, u: Any) -> Any:
        if self.q:
            a = u / self.q if self.lo is None else max(u / self.q, self.lo)
            a = a if self.hi is None else min(a, self.hi)
            return a * u - self.q * a * a / 2
        return u * (self.lo if u <= 0 else self.hi)

    def total_loss(self, shortfalls: Any) -> Any:
        return 0 if self.hard else self.costs @ [*map(self.loss, shortfalls)]


@dataclass(frozen=True)
class Optimum:
    objective: Fraction
    theta: Any
    theta0: Fraction
    alpha: Any
    level: Fraction
    square: Fraction  # ‖θ‖²
    scores: Any  # without θ₀


def optimum(p: Problem) -> Optimum | None:
    """None if no hyperplane separates the classes."""
    n, d = p.X.shape
    signed = p.X * p.y[:, None]
    # α = floor + lift·x and w = −l1 + x for x ≥ 0, where θ = (v − w)/l2.
    lift = np.eye(n, dtype=int).astype(object)
    lift = lift if p.lo is not None else np.hstack([lift, -lift])
    corners = d if p.l1 and p.l2 else 0
    to_alpha = np.hstack([lift, np.zeros((n, corners), dtype=object)])
    floor = p.costs * (p.lo or 0)
    to_w = np.eye(corners, to_alpha.shape[1], lift.shape[1], dtype=int).astype(object)

    ridge = np.diag(p.q / p.costs)
    if corners:
        move, rest = signed.T @ to_alpha - to_w, signed.T @ floor + p.l1
        P, c = move.T @ move / p.l2, move.T @ rest / p.l2
    else:
        Q = p.gram * np.outer(p.y, p.y) * bool(p.l2)
        P, c = to_alpha.T @ Q @ to_alpha, to_alpha.T @ Q @ floor
    P = P + to_alpha.T @ ridge @ to_alpha
    c = c + to_alpha.T @ (ridge @ floor - (p.nu is None))

    rules: dict[Any, Any] = {}  # G·x ≥ h
    if p.hi is not None:
        rules["upper"] = -to_alpha, floor - p.costs * p.hi
    if corners:
        rules["corners"] = -to_w, np.full(d, -2 * p.l1)
    for sign in (1, -1):
        if p.offset:
            rules["balance", sign] = sign * (p.y @ to_alpha)[None], [-sign * (p.y @ floor)]
        if not p.l2:
            rules["ball", sign] = sign * signed.T @ to_alpha, -p.l1 - sign * signed.T @ floor
    if p.nu is not None:
        rules["level"] = to_alpha.sum(axis=0)[None], [p.nu * p.costs.sum()]
    G = np.vstack([np.zeros((0, len(c)), dtype=object), *(each for each, _ in rules.values())])
    h = np.array([each for _, bounds in rules.values() for each in bounds], dtype=object)
    M = np.block([[P, -G.T], [G, np.zeros((len(h), len(h)), dtype=object)]])
    found = lemke(M, np.append(c, -h))
    if found is None:
        return None
    x, ends = found[: len(c)], np.cumsum([len(bounds) for _, bounds in rules.values()], dtype=int)
    prices = dict(zip(rules, np.split(found[len(c) :], ends), strict=False))

    alpha = floor + to_alpha @ x
    theta0 = (prices["balance", -1] - prices["balance", 1])[0] if p.offset else Fraction(0)
    level = prices["level"][0] if p.nu is not None else Fraction(1)
    theta: Any
    if p.kernel is not None:
        theta, scores = None, p.gram @ (alpha * p.y)
        square = scores @ (alpha * p.y)
    else:
        pushed = signed.T @ alpha - (to_w @ x - p.l1 if corners else 0)
        theta = pushed / p.l2 if p.l2 else prices["ball", -1] - prices["ball", 1]
        scores, square = p.X @ theta, theta @ theta
    shortfalls = level - p.y * (scores + theta0)
    primal = p.l2 * square / 2 + (p.l1 and p.l1 * sum(map(abs, theta))) + p.total_loss(shortfalls)
    primal -= (p.nu or 0) * level * p.costs.sum()
    dual = alpha.sum() * (p.nu is None) - alpha @ ridge @ alpha / 2 - p.l2 * square / 2
    assert primal == dual
    assert not p.hard or shortfalls.max() <= 0
    return Optimum(primal, theta, theta0, alpha, level, square, scores)


def zero_one_optimum(p: Problem) -> Any:
    """The least ½‖θ‖² + Σcₜ·[mₜ < 1], over every choice of rows to keep."""
    least = p.costs.sum()
    for kept in sorted(map(np.array, product((False, True), repeat=len(p.y))), key=sum)[:0:-1]:
        if (price := p.costs[~kept].sum()) < least:
            part = replace(p, X=p.X[kept], y=p.y[kept], costs=p.costs[kept], hi=None)
            if best := optimum(part):
                least = min(least, price + best.objective)
    return least


def is_semidefinite(K: Any) -> bool:
    while K.any():
        pivot = K.diagonal().argmax()
        if K[pivot, pivot] <= 0 or K.diagonal().min() < 0:
            return False
        K = K - np.outer(K[pivot], K[pivot]) / K[pivot, pivot]
    return True


def lemke(M: Any, q: Any) -> Any:
    """z ≥ 0 with w = M·z + q ≥ 0 and w·z = 0, or None. Pivots keep the tableau in integers."""
    n = len(q)
    if min(q) >= 0:
        return np.full(n, Fraction(0))
    whole = exactly(np.column_stack([q, M]))
    unit = math.lcm(*(each.denominator for each in whole.flat))
    whole = np.vectorize(int, otypes=[object])(whole * unit)
    eye = np.eye(n, dtype=int).astype(object)
    table = np.column_stack([whole[:, 0], eye, -whole[:, 1:], np.full(n, -1, dtype=object)])
    basis, entering, divisor = list(range(1, n + 1)), 2 * n + 1, 1
    row = min(range(n), key=lambda r: list(table[r, : n + 1]))
    while True:
        pivot, kept = table[row, entering], table[row].copy()
        table = (table * pivot - np.outer(table[:, entering], kept)) // divisor
        table[row], divisor = kept, abs(pivot)
        table = table if pivot > 0 else -table
        left, basis[row] = basis[row], entering
        if left == 2 * n + 1:
            values = dict(zip(basis, table[:, 0], strict=True))
            return np.array([Fraction(values.get(n + 1 + k, 0), divisor) for k in range(n)])
        entering = left + n if left <= n else left - n
        rows = [r for r in range(n) if table[r, entering] > 0]
        if not rows:
            return None
        row = rows[0]
        for other in rows[1:]:
            a, b = table[other, entering], table[row, entering]
            pairs = zip(table[other, : n + 1], table[row, : n + 1], strict=True)
            if next(apart for s, t in pairs if (apart := s * b - t * a)) < 0:
                row = other


def _exp(exponent: Fraction) -> Fraction:
    """To 150 places, with a ridge on equal rows that outweighs the error."""
    if not exponent:
        return 1 + Fraction(1, 10**145)
    with decimal.localcontext(prec=170):
        value = (decimal.Decimal(exponent.numerator) / exponent.denominator).max(-400).exp()
        return Fraction(round(value.scaleb(150)), 10**150)

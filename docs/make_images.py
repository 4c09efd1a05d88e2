"""Redraw the pictures in docs/images: `python docs/make_images.py`."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from sklearn.datasets import load_breast_cancer, load_iris, make_moons

import qpsvm

FOLDER = Path(__file__).with_name("images")


def keep(name: str, figure: Figure, dpi: int = 100) -> None:
    path = FOLDER / f"{name}.png"
    figure.savefig(path, dpi=dpi, bbox_inches="tight")
    Image.open(path).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(
        path, optimize=True
    )


def main() -> None:
    iris = load_iris(as_frame=True)
    names, pair = iris.target_names[iris.target], ("versicolor", "virginica")
    petals = qpsvm.as_dataset(iris.data.iloc[:, 2:], names, classes=pair)
    flowers = qpsvm.as_dataset(iris.data, names, classes=pair)
    cancer = qpsvm.as_dataset(*load_breast_cancer(return_X_y=True))
    moons = qpsvm.as_dataset(*make_moons(120, noise=0.2, random_state=0))

    figure = Figure((6.6, 4.3), layout="constrained")
    qpsvm.solve(qpsvm.SoftMargin(C=1), petals).plot(figure.add_subplot())
    keep("boundary", figure, dpi=120)

    figure = Figure((10, 4.4), layout="constrained")
    solution = qpsvm.solve(qpsvm.SoftMargin(), flowers)
    for ax, kind in zip(figure.subplots(1, 2), ("boundary", "alpha"), strict=True):
        solution.plot(ax, kind)
    keep("projection", figure)

    figure = Figure((10, 4.4), layout="constrained")
    left, right = figure.subplots(1, 2)
    qpsvm.solve(qpsvm.HardMargin(), moons).plot(left)
    qpsvm.solve(qpsvm.SoftMarginDual(C=10, kernel=qpsvm.RBF(1)), moons).plot(right)
    keep("moons", figure)

    setosa = qpsvm.as_dataset(iris.data.iloc[:, :2], names, classes=("setosa", "versicolor"))
    comparison = qpsvm.compare([qpsvm.HardMargin(), qpsvm.SoftMargin()], setosa, baseline=True)
    keep("comparison", comparison.plot(), dpi=80)

    figure = Figure((10, 4.0), layout="constrained")
    left, right = figure.subplots(1, 2)
    qpsvm.path(qpsvm.SoftMargin(), cancer.standardized(), Cs=np.logspace(-3, 2, 11)).plot(left)
    qpsvm.tune(qpsvm.SoftMargin(), cancer, folds=5, standardize=True).plot(right)
    keep("curves", figure)

    X, y = [[1, 1], [2, 0.5], [0.5, 2], [3, 3], [4, 2.5], [2.5, 4.5]], [-1, -1, -1, 1, 1, 1]
    figure = Figure((14, 5.2), layout="constrained")
    left, middle, right = figure.subplots(1, 3)
    hard = qpsvm.solve(qpsvm.HardMargin(), X, y)
    hard.plot(left, arrow=True, equations=True, bracket=True, labels="alpha")
    qpsvm.plot_separators({"mine": ([1, 0], -2.25), "yours": ([1, 2], -5)}, X, y, ax=middle)
    qpsvm.check(qpsvm.HardMargin(), X, y, theta=[1, 0.5], theta0=-3.25).plot(right)
    keep("slides", figure, dpi=80)

    keep("path", qpsvm.path(qpsvm.SoftMargin(), flowers).plot()[0].figure, dpi=80)


if __name__ == "__main__":
    main()

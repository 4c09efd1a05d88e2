"""The data sets that come with scikit-learn, read from its files to spare its slow import."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from formulations.errors import InputError
from qpsvm.io.readers.sheet import Sheet


@dataclass(frozen=True)
class _Bundle:
    file: str
    features: tuple[str, ...]
    label: str
    classes: tuple[str, ...] = ()  # if the file has any, they are on its first line


_NUCLEUS = (
    *("radius", "texture", "perimeter", "area", "smoothness", "compactness", "concavity"),
    *("concave points", "symmetry", "fractal dimension"),
)
BUNDLED = {
    "iris": _Bundle(
        "iris.csv",
        tuple(f"{part} {way} (cm)" for part in ("sepal", "petal") for way in ("length", "width")),
        "species",
        ("setosa", "versicolor", "virginica"),
    ),
    "breast_cancer": _Bundle(
        "breast_cancer.csv",
        tuple(form.format(of) for form in ("mean {}", "{} error", "worst {}") for of in _NUCLEUS),
        "diagnosis",
        ("malignant", "benign"),
    ),
    "digits": _Bundle(
        "digits.csv.gz",
        tuple(f"pixel_{row}_{column}" for row in range(8) for column in range(8)),
        "digit",
    ),
}


def read_bundled(name: str) -> Sheet:
    bundle, package = BUNDLED[name], find_spec("sklearn")
    if package is None or package.origin is None:
        raise InputError("this data set comes with scikit-learn: pip install scikit-learn")
    path = Path(package.origin).parent / "datasets" / "data" / bundle.file
    *features, codes = np.loadtxt(path, delimiter=",", skiprows=int(bool(bundle.classes))).T
    labels = codes.astype(np.int64)
    if bundle.classes:
        labels = np.array(bundle.classes)[labels]
    return Sheet([*features, labels], (*bundle.features, bundle.label))

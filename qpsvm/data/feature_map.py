"""Training data passed through a feature map, which a model then applies to new rows too."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from formulations.base import Matrix
from formulations.errors import InputError
from qpsvm.data.dataset import Dataset
from qpsvm.data.matrix import as_matrix


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """`function` takes a matrix of rows like those of `inputs`, and returns their φ(x)."""

    function: Callable[[Any], Any]
    inputs: Dataset

    def __post_init__(self) -> None:
        if not callable(self.function) or isinstance(self.function, type):
            raise InputError(
                "features must be a function of X, such as qpsvm.PolynomialFeatures(2), "
                f"not {self.function!r}"
            )

    def mapped_data(self) -> Dataset:
        X = self.apply(self.inputs.X)
        return replace(self.inputs, X=X, feature_names=None, standardizer=None)

    def apply(self, X: Matrix) -> Matrix:
        features = self.function(X)
        try:
            mapped = as_matrix(features)
        except InputError as error:
            raise InputError(f"after the feature map, {error}") from None
        if mapped.shape[0] != X.shape[0]:
            raise InputError(f"the feature map made {mapped.shape[0]} rows out of {X.shape[0]}")
        return mapped

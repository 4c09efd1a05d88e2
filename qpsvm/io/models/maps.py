"""A feature map in an archive: the polynomial one by its settings, any other by a probe."""

from dataclasses import replace
from typing import Any

from formulations.errors import InputError
from formulations.features import PolynomialFeatures
from qpsvm.data.dataset import Dataset, FeatureMap
from qpsvm.data.rows import Rows
from qpsvm.io.models.archive import Arrays, Header
from qpsvm.io.models.parts import matrix, matrix_parts, require_function, require_same_values

_PROBED_ROWS = 2


def map_parts(feature_map: FeatureMap, columns: int) -> tuple[Header, Arrays]:
    function = feature_map.function
    if type(function) is PolynomialFeatures:
        return {"name": "polynomial", "settings": vars(function), "columns": columns}, {}
    rows = feature_map.inputs.X[:_PROBED_ROWS]
    arrays = {"map_probe": Rows(feature_map.apply(rows)).dense(), **matrix_parts("map_rows", rows)}
    name = getattr(function, "__name__", type(function).__name__)
    return {"name": "function", "description": name, "columns": columns}, arrays


def map_from(described: Header, arrays: Arrays, inputs: Dataset, supplied: Any) -> FeatureMap:
    if described["name"] == "polynomial":
        function = PolynomialFeatures(**described["settings"])
        if function.width(inputs.d) != described["columns"]:
            raise InputError("the model is damaged (its feature map has another width than θ)")
        return FeatureMap(function, inputs)
    require_function(supplied, "features", described["description"])
    rows = matrix(arrays, "map_rows", _PROBED_ROWS, inputs.d)
    feature_map = FeatureMap(supplied, replace(inputs, X=rows))  # so that it can be saved again
    found = Rows(feature_map.apply(rows)).dense()
    require_same_values(found, arrays["map_probe"], "features", described["description"])
    return feature_map

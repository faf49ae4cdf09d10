from . import annotate, io, metrics, samples, tuning
from ._api import adaptel_tree, adaptels, segment, snic, suggest_threshold
from ._methods.tree.cuts import AdaptelTree
from ._settings import Settings
from .polygons import polygonize
from .regions import region_graph, region_table

__all__ = [
    "AdaptelTree",
    "Settings",
    "adaptel_tree",
    "adaptels",
    "annotate",
    "io",
    "metrics",
    "polygonize",
    "region_graph",
    "region_table",
    "samples",
    "segment",
    "snic",
    "suggest_threshold",
    "tuning",
]

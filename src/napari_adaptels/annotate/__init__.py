"""Annotating images and volumes by segments, objects and scribbles, without a GUI."""

from .._util.classes import LabelClass
from ._annotator import Annotator
from ._measure import label_sizes, label_surface
from ._objects import ObjectFinder
from ._review import review_table
from ._scribbles import Proposal, Proposer
from .autosave import Autosaver, autosaves
from .identity import describe_image
from .learning.making import learn, load_model
from .learning.model import Model
from .learning.separating import objects_of_class
from .regions import Edit
from .volume import RegionWriter, VolumeAnnotation, region_around
from .work import Work, load_work, save_work

__all__ = [
    "Annotator",
    "Autosaver",
    "Edit",
    "LabelClass",
    "Model",
    "ObjectFinder",
    "Proposal",
    "Proposer",
    "RegionWriter",
    "VolumeAnnotation",
    "Work",
    "autosaves",
    "describe_image",
    "label_sizes",
    "label_surface",
    "learn",
    "load_model",
    "load_work",
    "objects_of_class",
    "region_around",
    "review_table",
    "save_work",
]

from .areas import find_tissue, read_area
from .image import Image, Placement
from .labels import write_labels
from .outlines import LabelClass
from .overlay import write_overlay
from .polygons import read_annotation, write_polygons
from .reading import read_image, read_labels
from .settings import read_settings, write_settings
from .sources import list_scenes
from .table import write_table

__all__ = [
    "Image",
    "LabelClass",
    "Placement",
    "find_tissue",
    "list_scenes",
    "read_annotation",
    "read_area",
    "read_image",
    "read_labels",
    "read_settings",
    "write_labels",
    "write_overlay",
    "write_polygons",
    "write_settings",
    "write_table",
]

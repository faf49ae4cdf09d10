"""The JSON that our files carry beside their pixels."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import tifffile

NOTES_TAG = 65321  # A private tag, of those that need no registering.
PLACEMENT_NOTE = "napari-adaptels placement"  # For what a format has no way to state.
SAVED_WORK = "napari-adaptels annotation"


def our_notes(file: tifffile.TiffFile) -> dict[str, Any] | None:
    """What we noted in a file of labels; None in any other file."""
    page = file.pages.first
    text = page.tags.valueof(NOTES_TAG, page.description)  # Saved work of version 1 has it there.
    is_ours = isinstance(text, str) and '"format": "napari-adaptels ' in text
    return json.loads(text) if is_ours and text.startswith("{") else None


def notes_of_saved_work(path: Path) -> dict[str, Any] | None:
    with suppress(Exception), tifffile.TiffFile(path) as file:  # What is no TIFF is none.
        notes = our_notes(file)
        return notes if notes and notes["format"] == SAVED_WORK else None
    return None

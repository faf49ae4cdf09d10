"""The XML of OME-TIFF, which may tell of several images, and of other files than its own."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import tifffile

_LINKS = "{*}Pixels/{*}TiffData/{*}UUID"


@dataclass(frozen=True)
class OmeXml:
    """As one file sees it."""

    path: Path
    root: Element
    is_changed: bool  # It is not as the file has it.

    @classmethod
    def of(cls, path: Path, file: tifffile.TiffFile) -> OmeXml | None:
        if not (text := file.ome_metadata):
            return None
        root = ElementTree.fromstring(text)
        uuid, link = root.get("UUID"), root.find("{*}BinaryOnly")
        if link is not None:
            if not (other := path.parent / link.get("MetadataFile", "")).is_file():
                return None
            is_tiff = other.suffix.lower() != ".ome"
            root = ElementTree.fromstring(
                tifffile.tiffcomment(other) or "" if is_tiff else other.read_bytes()
            )
        links = list(root.iterfind(f"{{*}}Image/{_LINKS}"))
        is_changed = link is not None
        if links and not any(each.text == uuid for each in links):
            names = {each.get("FileName"): each.text for each in links}
            # If all is in one file, that is this one, whatever it is called by now.
            uuid = links[0].text if len(names) == 1 and link is None else names.get(path.name, uuid)
            is_changed = True
        root.set("UUID", uuid or "")
        return cls(path, root, is_changed)

    @property
    def images(self) -> list[Element]:
        """Those that have pixels in this file, which each position of an acquisition may have."""
        stored = [e for e in self.root.iterfind("{*}Image") if e.find(".//{*}TiffData") is not None]
        uuids = [{link.text for link in image.iterfind(_LINKS)} for image in stored]
        pairs = zip(stored, uuids, strict=True)
        return [image for image, own in pairs if not own or self.root.get("UUID") in own]

    def other_files(self, image: Element) -> list[Path]:
        links = (each for each in image.iterfind(_LINKS) if each.text != self.root.get("UUID"))
        names = dict.fromkeys(link.get("FileName", "") for link in links)
        return [self.path.parent / name for name in names]

    def only(self, image: Element) -> str | None:
        """The text with no other image, so that no other is opened; None if the file's serves."""
        kept = [part for part in self.root if part is image or not part.tag.endswith("Image")]
        if len(kept) == len(self.root) and not self.is_changed:
            return None
        root = Element(self.root.tag, self.root.attrib)
        root.extend(kept)
        return ElementTree.tostring(root, "unicode")


def linked_files(path: Path) -> list[Path]:
    """What is wrong with a file, reading says."""
    with suppress(Exception), tifffile.TiffFile(path) as file:
        if xml := OmeXml.of(path, file):
            return [other for image in xml.images for other in xml.other_files(image)]
    return []

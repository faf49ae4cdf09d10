"""What a format's reader is asked for, and the choice among a file's images."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from numbers import Integral

Scene = int | str
_NAMED = 8  # So many scenes are listed in a message.
_MAX_SCENE_COUNT = 10**6


class SeveralScenes(ValueError):
    """None was chosen."""

    def __init__(self, message: str, names: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.names = list(names)


@dataclass(frozen=True)
class Opening:
    lazy_above: float = math.inf  # Bytes.
    as_labels: bool = False
    scene: Scene | None = None

    def __post_init__(self) -> None:
        if isinstance(self.scene, bool) or not isinstance(self.scene, Integral | str | None):
            raise TypeError(f"scene must be a number or a name, not {self.scene!r}.")

    def choose(self, names: Sequence[str]) -> int:
        """The number of the scene that is wanted. As text, a name comes before a number."""
        scene = self.scene
        if not names:
            raise ValueError("It holds no image.")
        if scene is None and len(names) > 1:
            raise SeveralScenes(
                f"It holds {len(names)} images ({_listed(names)}). Choose one by number or name "
                "with --scene (in Python, scene=), or give --scene all.",
                names,
            )
        if isinstance(scene, str):
            named = [n for n, name in enumerate(names) if name.strip("/") == scene.strip("/")]
            if len(named) > 1:
                raise ValueError(f"Its images {named} are all called {scene!r}. Give a number.")
            scene = named[0] if named else int(scene) if scene.isdecimal() else -1
        if not 0 <= (scene or 0) < len(names):
            raise ValueError(f"It has no scene {self.scene!r}, only {_listed(names)}.")
        return int(scene or 0)


def _listed(names: Sequence[str]) -> str:
    shown = [f"{number}: {name or 'unnamed'}" for number, name in enumerate(names[:_NAMED])]
    return ", ".join(shown + ["…"] * (len(names) > _NAMED))


def list_index_scenes(sizes: Mapping[str, int]) -> list[tuple[str, dict[str, int]]]:
    """Return a scene per combination of indices along the dimensions that `sizes` names.

    Each is its name, such as "loop 0/tile 2", and its index by dimension. Without dimensions,
    there is one scene, named "".
    """
    if (count := math.prod(sizes.values())) > _MAX_SCENE_COUNT:
        raise ValueError(
            f"Its header claims {count:,} scenes; expected {_MAX_SCENE_COUNT:,} at most."
        )
    scenes = (dict(zip(sizes, each, strict=True)) for each in product(*map(range, sizes.values())))
    return [("/".join(f"{name} {i}" for name, i in scene.items()), scene) for scene in scenes]


def scene_titles(names: Sequence[str]) -> list[str]:
    """One for each that no other has, also as the name of a file where case does not count."""
    plain = ["".join(filter(str.isalnum, name.casefold())) for name in names]
    if all(plain) and len(set(plain)) == len(plain):
        return list(names)
    return [f"scene {number} {name}".strip() for number, name in enumerate(names)]

"""The biomedical data sets, each cut into a half to tune on and a half to report on."""

from dataclasses import dataclass
from typing import Literal

import nibabel
import numpy as np
from common import DATA, biomedical

Half = Literal["tune", "report"]


@dataclass(frozen=True)
class Case:
    image: np.ndarray
    truth: np.ndarray
    spacing: tuple[float, ...] | None = None


def _files(folder: str, half: Half, suffix: str = ".tif") -> list[str]:
    paths = sorted((DATA / "truth" / folder).glob(f"*.truth{suffix}"))
    return [f"{folder}/{path.name.split('.')[0]}" for path in paths[half == "report" :: 2]]


def _case(name: str, part=..., spacing=None, truth: str = "truth") -> Case:
    return Case(biomedical(name)[part], biomedical(f"{name}.{truth}")[part], spacing)


def _nifti(name: str) -> np.ndarray:
    return np.asarray(nibabel.load(DATA / "truth" / f"{name}.nii.gz").dataobj)


def truth_sets(half: Half) -> dict[str, list[Case]]:
    """Every second file, or for a set of one volume, parts that do not overlap."""

    def pick(tune, report):
        return tune if half == "tune" else report

    vnc, mitochondria = "em_drosophila_vnc/stack1", "mitochondria.truth"
    embryo = pick(np.s_[:64, 60:220, 60:220], np.s_[64:, 60:220, 60:220])
    flat = ("fluo2d_dsb2018", "fluo2d_hela_16bit", "he_monuseg", "histology_dsb2018")
    return {
        **{folder: [_case(name) for name in _files(folder, half)] for folder in flat},
        "video_bacteria, frames": [_case("video_bacteria/trpL", t) for t in pick((6, 16), (9, 19))],
        "em_drosophila_vnc, slice": [_case(vnc, pick(4, 15), None, mitochondria)],
        "em_drosophila_vnc": [
            _case(
                vnc,
                (pick(np.s_[:10], np.s_[10:]), *np.s_[256:768, 256:768]),
                (47.5, 4.6, 4.6),
                mitochondria,
            )
        ],
        "em_fibsem_medulla": [
            _case("em_fibsem_medulla/medulla", (pick(np.s_[:120], np.s_[130:]),) * 3)
        ],
        **{
            f"fluo3d_blastocyst, {stain}": [
                _case(f"fluo3d_blastocyst/{stain}", embryo, (0.5002, 0.3604, 0.3604))
            ]
            for stain in ("dapi", "laminb1")
        },
        "fluo3d_mouse_embryo": [
            _case(name, ..., (1.75, 0.8, 0.8)) for name in _files("fluo3d_mouse_embryo", half)
        ],
        "mri_hippocampus": [
            Case(_nifti(name), _nifti(f"{name}.truth").astype(int))
            for name in _files("mri_hippocampus", half, ".nii.gz")
        ],
    }

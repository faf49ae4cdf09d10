"""The faces of a 2D label image: its pieces of equal pixels that connect through sides."""

import numpy as np

from .jit import frozen, kernel
from .sets import number_sets, unite

OUTSIDE = 0


def find_faces(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's face, within a one-pixel frame of `OUTSIDE`; and each face's code."""
    faces = np.zeros((codes.shape[0] + 2, codes.shape[1] + 2), np.uint32)
    # Room for one run per pixel. Pages that are never written cost nothing.
    parents, run_codes = np.empty((2, codes.size + 1), np.uint32)
    parents[OUTSIDE] = run_codes[OUTSIDE] = 0
    n_runs = _join_runs(frozen(codes), faces, parents, run_codes)
    face_codes = np.empty(_number_faces(faces.ravel(), parents[:n_runs]), np.uint32)
    face_codes[parents[:n_runs]] = run_codes[:n_runs]
    return faces, face_codes


@kernel
def _join_runs(
    codes: np.ndarray, runs: np.ndarray, parents: np.ndarray, run_codes: np.ndarray
) -> int:
    """Number the runs of each row, and join each to the equal runs above it."""
    run = 0
    for y in range(codes.shape[0]):
        joined = OUTSIDE
        for x in range(codes.shape[1]):
            code = codes[y, x]
            if x == 0 or code != run_codes[run]:
                run += 1
                parents[run], run_codes[run], joined = run, code, OUTSIDE
            runs[y + 1, x + 1] = run
            above = runs[y, x + 1]
            if above != joined and above != OUTSIDE and run_codes[above] == code:
                unite(parents, above, run)
                joined = above
    return run + 1


@kernel
def _number_faces(runs: np.ndarray, parents: np.ndarray) -> int:
    """Replace each run by its face, in both arrays."""
    n_faces = number_sets(parents)
    for pixel in range(len(runs)):
        runs[pixel] = parents[runs[pixel]]
    return n_faces

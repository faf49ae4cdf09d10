"""Working resolutions, where to work, and results that stream."""

import json
from pathlib import Path

import dask.array as da
import microscopes
import numpy as np
import pandas as pd
import pytest
import shapely
import tifffile
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from skimage.color import hed2rgb

import napari_adaptels as na
from napari_adaptels import io
from napari_adaptels._util.lazy import OnDemand


@pytest.fixture(scope="module")
def section():
    return microscopes.section()


@pytest.fixture
def slide(section, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return microscopes.svs("slide.svs", section[0])


@pytest.fixture
def all_is_large(monkeypatch):
    for module in ("io.tracing", "io.tiff_labels", "_cli.batch"):
        monkeypatch.setattr(f"napari_adaptels.{module}.LARGE_PLANE", 1000)
    monkeypatch.setattr("napari_adaptels.io.tracing._SIDE", 100)


def features(path):
    return json.loads(Path(path).read_text())["features"]


def write_areas(path, **areas):
    """Polygons as QuPath exports them, each with a class."""
    found = [
        {
            "type": "Feature",
            "geometry": shapely.geometry.mapping(area),
            "properties": {"classification": {"name": name}},
        }
        for name, area in areas.items()
    ]
    Path(path).write_text(json.dumps({"type": "FeatureCollection", "features": found}))
    return path


def test_an_array_on_demand_is_indexed_as_any_other(rng):
    values = rng.integers(0, 99, (5, 6, 7))
    array = OnDemand(values.__getitem__, values.shape, values.dtype)
    for index in np.s_[..., 2, -1, (..., 3), 1:99:2, ::-2, 3:3], np.s_[(1, slice(4, 0, -3), ...),]:
        for each in index:
            assert_array_equal(array[each], values[each])


@pytest.mark.parametrize(
    ("asked", "step"), [({"level": 1}, 4), ({"resolution": 2.04}, 4), ({"resolution": 1}, 2)]
)
def test_a_working_resolution(asked, step, slide, section):
    image = io.read_image(slide, **asked)
    assert image.spacing == (step / 2, step / 2)
    assert_allclose(image.origin, (step - 1) / 4)
    assert_array_equal(image.data, microscopes.halved(section[0], step))
    lazy = io.read_image(slide, lazy=True, **asked)
    assert_array_equal(lazy.data[33:99:2, 7:], image.data[33:99:2, 7:])


def test_resolutions_that_cannot_be(slide):
    io.write_labels("plain.png", np.ones((64, 64), int))
    assert io.read_image("plain.png", level=2).spacing == (4, 4)
    for path, asked, why in (
        (slide, {"level": 2}, "no level 2: they run from 0 to 1"),
        (slide, {"resolution": 0.25}, "too fine"),
        (slide, {"resolution": 1, "level": 1}, "not both"),
        (slide, {"resolution": -1}, "resolution must"),
        ("plain.png", {"resolution": 1}, "how large its pixels are"),
    ):
        with pytest.raises(ValueError, match=why):
            io.read_image(path, **asked)


@pytest.mark.parametrize("asked", [{}, {"level": 1}, {"resolution": 1.3}, {"resolution": 5}])
def test_results_lie_on_the_full_image_at_any_resolution(asked, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    picture = np.zeros((1041, 1563, 3), np.uint8)
    picture[520:780, 1040:1300] = 255
    image = io.read_image(microscopes.svs("a.svs", picture), **asked)
    labels = (image.data[..., 0] > 127).astype(int)
    io.write_labels("labels.tif", labels, image)
    io.write_table("a.csv", labels, image)
    row = pd.read_csv("a.csv").iloc[0]
    assert_allclose(row[["area", "centroid-0", "centroid-1"]].tolist(), (130**2, 324.75, 584.75))
    for like in (image, io.read_labels("labels.tif").placement):
        io.write_polygons("a.geojson", labels, like, tolerance=0)
        outline = shapely.geometry.shape(features("a.geojson")[0]["geometry"])
        assert_allclose(outline.bounds, (1040, 520, 1300, 780))
    assert_array_equal(io.read_annotation("a.geojson", image)[0], labels)
    assert_array_equal(io.read_area("a.geojson", image), labels)


def test_an_area_is_painted_alike_in_any_box(slide):
    ring = shapely.Point(700.3, 500).buffer(400).difference(shapely.Point(650, 480).buffer(99))
    path = write_areas("a.geojson", Tumor=ring, Stroma=shapely.box(-50, 900, 333, 2000))
    image = io.read_image(slide, lazy=True)
    y, x = np.ogrid[:1024, :1536]
    inside = shapely.contains_xy(ring, x + 0.5, y + 0.5)
    area = io.read_area(path, image, named="tumor")
    assert_array_equal(area, inside)
    assert_array_equal(area[411:777:3, 555:], inside[411:777:3, 555:])
    assert np.sum(np.asarray(io.read_area(path, image))) == inside.sum() + 333 * 124
    with pytest.raises(ValueError, match="It has Stroma, Tumor"):
        io.read_area(path, image, named="Fat")
    with pytest.raises(ValueError, match="None of its outlines lies on this image"):
        io.read_area(write_areas("b.geojson", far=shapely.box(4000, 0, 4100, 9)), image)


@pytest.mark.parametrize("kind", ["plain", "dim glass", "white fill", "black fill", "dark", "grey"])
def test_the_tissue_is_found(kind):
    picture, tissue = microscopes.section(glass=215 if kind in ("dim glass", "white fill") else 243)
    if "fill" in kind:
        picture[:, 750:1000] = 255 * ("white" in kind)
    image = {
        "dark": io.Image(np.moveaxis(250 - picture, -1, 0).astype(np.uint16) * 9, "CYX"),
        "grey": io.Image(picture[..., 1], "YX"),
    }.get(kind, io.Image(picture, "YXS"))
    found = np.asarray(io.find_tissue(image))
    assert found[tissue].mean() > 0.99 and tissue[found].mean() > 0.95


def test_an_empty_slide_says_so():
    with pytest.raises(ValueError, match="No tissue"):
        io.find_tissue(io.Image(np.full((99, 99, 3), 240, np.uint8), "YXS"))


@pytest.mark.parametrize("method", [na.adaptels, na.snic])
def test_blocks_outside_the_mask_are_not_read(method, blobs, tmp_path):
    picture = np.tile(blobs(500, 500).astype(np.uint8), (1, 100))
    mask, boxes = np.zeros(picture.shape, bool), []
    mask[100:400, 3000:9000] = mask[50:99, -300:] = True

    def read(box):
        boxes.append(box[1])
        return picture[box]

    streamed = method(OnDemand(read, picture.shape, picture.dtype), mask=mask, out=tmp_path / "a")
    assert_array_equal(streamed, method(picture, mask=mask))
    assert boxes and not any(part.start > 22_000 and part.stop < 32_000 for part in boxes)


@pytest.mark.parametrize("tolerance", [0, 1, 3])
def test_tiles_leave_no_seams(tolerance, photograph, all_is_large, tmp_path):
    labels = na.adaptels(photograph, n_segments=150)
    labels[labels == 140] = 3  # In two pieces, tiles apart.
    io.write_polygons(tmp_path / "a.geojson", da.from_array(labels, 64), tolerance=tolerance)
    found = features(tmp_path / "a.geojson")
    shapes = {f["properties"]["label"]: shapely.geometry.shape(f["geometry"]) for f in found}
    assert len(found) == len(shapes) == len(np.unique(labels))
    assert all(shape.is_valid for shape in shapes.values())
    assert shapely.union_all([*shapes.values()]).area == labels.size
    assert sum(shape.area for shape in shapes.values()) == labels.size
    for label, exact in na.polygonize(labels, 0).items():
        assert shapely.get_num_geometries(shapes[label]) == shapely.get_num_geometries(exact)
        assert shapely.hausdorff_distance(shapes[label], exact) <= tolerance + 1e-9


def test_a_volume_is_traced_tile_by_tile(blobs, all_is_large, tmp_path):
    labels = na.adaptels(blobs(7, 150, 220), n_segments=60)
    labels[:, 100:, 200:] = labels[3:, :100] = 0
    stored = zarr.create_array(tmp_path / "a.zarr", data=labels, chunks=(3, 50, 50))
    io.write_polygons(tmp_path / "a.geojson", stored, tolerance=0)
    assert len(features(tmp_path / "a.geojson")) == sum(len(np.unique(p)) - 1 for p in labels)
    assert_array_equal(io.read_annotation(tmp_path / "a.geojson", labels.shape)[0], labels)


def test_stains_are_told_apart():
    amounts = np.array([[[0.08, 0, 0], [0, 0.08, 0], [0, 0, 0.08], [0, 0, 0]]])
    colours, names = hed2rgb(amounts), ["haematoxylin_mean", "eosin_mean", "dab_mean"]
    density = np.linalg.norm(np.log10(colours[0]), axis=1)
    for picture in (colours, np.rint(colours * 255).astype("u1"), (colours * 65535).astype("u2")):
        table = na.region_table([[1, 2, 3, 4]], picture, stains=True)
        assert_allclose(table[names], np.diag(density)[:, :3], atol=0.01)
    with pytest.raises(ValueError, match="RGB"):
        na.region_table([[1, 2]], [[3, 4]], stains=True)


def test_geojson_is_as_qupath_takes_it(tmp_path):
    labels, path = np.array([[2, 2, 5]]), tmp_path / "a.geojson"
    image = io.Image(np.array([[1 / 3, 1, np.nan]]), "YX", (0.5, 0.5), "µm")
    io.write_polygons(path, labels, image, classes={2: io.LabelClass("Tumor")})
    first, second = (each["properties"] for each in features(path))
    assert first["classification"] == "Tumor"
    assert (first["measurements"]["area"], first["measurements"]["intensity_mean"]) == (
        0.5,
        0.6666667,
    )
    assert "intensity_mean" not in second["measurements"]
    path.write_text(path.read_text().replace('"label":2,', "").replace('"label":5,', ""))
    assert_array_equal(io.read_annotation(path, image)[0], labels)


def test_a_slide_streams_to_all_results(run, slide, section, all_is_large, monkeypatch):
    monkeypatch.setattr("napari_adaptels.io.table._ROWS_AT_ONCE", 99)
    monkeypatch.setattr("napari_adaptels.io.tracing._SIDE", 500)
    line = "segment slide.svs -o out/ --within tissue --table --polygons --stains"
    assert run(line) == (0, "1 segmented.\n")
    names = [path.name for path in sorted(Path("out").glob("s*"))]
    assert names == ["slide.labels.tif", "slide.polygons.geojson", "slide.table.csv"]
    image, labels = io.read_image(slide), io.read_image("out/slide.labels.tif")
    assert_array_equal(labels.data, na.adaptels(image.data, mask=io.find_tissue(image)))
    assert_array_equal(labels.coarser[0], labels.data[::4, ::4])
    table = na.region_table(labels.data, image.data, spacing=image.spacing, stains=True)
    pd.testing.assert_frame_equal(pd.read_csv("out/slide.table.csv").drop(columns="unit"), table)
    found = pd.DataFrame(
        {"label": f["properties"]["label"], **f["properties"]["measurements"]}
        for f in features("out/slide.polygons.geojson")
    ).sort_values("label")
    assert_allclose(found, table[found.columns], 1e-6, 1e-12)
    assert "dab_mean" in found
    assert run(line) == (0, "1 already done.\n")


def test_each_slide_has_its_own_outlines(run, slide, section):
    Path("areas").mkdir()
    microscopes.svs("other.svs", section[0])
    write_areas(
        "areas/Slide.geojson", Tumor=shapely.box(200, 200, 400, 300), Fat=shapely.box(0, 0, 9, 9)
    )
    tifffile.imwrite("mask.tif", np.broadcast_to(np.arange(1536) < 300, (1024, 1536)).astype("u1"))
    line = "segment *.svs -o out --level 1 --within areas --within-class Tumor --mask mask.tif"
    status, text = run(line)
    assert status == 1 and "other.svs: areas must hold one file of outlines for it" in text
    covered = np.argwhere(io.read_labels("out/slide.labels.tif").data)
    assert (covered.min(0).tolist(), covered.max(0).tolist()) == ([50, 50], [74, 74])
    write_areas("areas/Slide.geojson", Tumor=shapely.box(200, 200, 280, 240))
    assert "1 segmented" in run(line, "--overwrite")[1]


def test_a_model_is_applied_within_the_tissue(run):
    nuclei, truth = (each[len(each) // 2] for each in na.samples.synthetic_nuclei())
    for name, pixels in (("tile.tif", nuclei), ("truth.tif", truth)):
        tifffile.imwrite(name, pixels.repeat(2, 0).repeat(2, 1))
    assert run("learn tile.tif --annotations truth.tif --level 1 -o a.model")[0] == 0
    tifffile.imwrite("a.tif", np.pad(np.tile(nuclei, (2, 2)), 1200).repeat(2, 0).repeat(2, 1))
    assert run("apply a.model a.tif -o a.zarr --level 1 --within tissue --table")[0] == 0
    count = len(np.unique(truth)) - 1
    assert len(pd.read_csv("a.table.csv")) == pytest.approx(4 * count, rel=0.25)
    assert io.read_labels("a.zarr").data.max() == len(pd.read_csv("a.table.csv"))

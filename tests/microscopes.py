"""Small files as microscopes and scanners write them."""

import json
import pickle
import struct
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import tifffile
from numpy.testing import assert_array_equal
from scipy import ndimage
from skimage import data as pictures

from napari_adaptels import io

LEVEL_OPTIONS = {"tile": (128, 128), "compression": "zlib", "metadata": None}


def read_checked(path, **keywords):
    """Read `path`, and assert that a lazy read agrees: whole, and in a pickled, strided crop."""
    image, lazy = (io.read_image(path, lazy=lazy, **keywords) for lazy in (False, True))
    assert (lazy.axes, lazy.spacing) == (image.axes, image.spacing)
    part = tuple(slice(n // 3, None, 2) for n in image.data.shape)
    assert_array_equal(pickle.loads(pickle.dumps(lazy.data))[part], image.data[part])
    assert_array_equal(lazy.loaded().data, image.data)
    return image


def ome_files(folder, images, size=8):
    """`images`: per image, its pixel size and (file number, planes) parts. Planes count up."""

    def uuid(number):
        return f"urn:uuid:00000000-0000-0000-0000-{number:012}"

    text, planes = "", {}
    for n, (spacing, parts) in enumerate(images):
        text += (
            f'<Image ID="Image:{n}" Name="Pos{n}"><Pixels ID="Pixels:{n}" DimensionOrder="XYZCT" '
            f'Type="uint8" SizeX="{size}" SizeY="{size}" SizeZ="{sum(c for _, c in parts)}" '
            f'SizeC="1" SizeT="1" PhysicalSizeX="{spacing}" PhysicalSizeY="{spacing}" '
            f'PhysicalSizeZ="2"><Channel ID="Channel:{n}:0" SamplesPerPixel="1"/>'
        )
        z = 0
        for file, count in parts:
            own = planes.setdefault(file, [])
            text += (
                f'<TiffData FirstZ="{z}" IFD="{len(own)}" PlaneCount="{count}">'
                f'<UUID FileName="f{file}.ome.tif">{uuid(file)}</UUID></TiffData>'
            )
            own += range(10 * n + z, 10 * n + z + count)
            z += count
        text += "</Pixels></Image>"
    start = '<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="{}">'.format
    for file, values in planes.items():
        with tifffile.TiffWriter(Path(folder, f"f{file}.ome.tif"), ome=False) as out:
            for number, value in enumerate(values):
                xml = None if number else f"{start(uuid(file))}{text}</OME>"
                out.write(np.full((size, size), value, "u1"), description=xml, metadata=None)
    return start, uuid, text


def svs(path, picture, factors=(4,)):
    text = "Aperio Image Library v12\n{}x{} JPEG/RGB Q=70|AppMag = 20|MPP = 0.5".format
    with tifffile.TiffWriter(path) as file:
        file.write(picture, description=text(*picture.shape[1::-1]), **LEVEL_OPTIONS)
        file.write(picture[::16, ::16], description="Aperio Image Library v12", metadata=None)
        for factor in factors:
            file.write(halved(picture, factor), description=text(0, 0), **LEVEL_OPTIONS)
        for kind in (1, 9):
            file.write(picture[:40, : 30 + kind], subfiletype=kind, metadata=None)
    return path


def halved(picture, factor):
    height, width = (n // factor for n in picture.shape[:2])
    blocks = picture[: height * factor, : width * factor].reshape(height, factor, width, factor, -1)
    return np.rint(blocks.mean(axis=(1, 3))).astype(picture.dtype)


def section(shape=(1024, 1536), glass=243):
    """A stained slide with two pieces of tissue, one with a lumen; and where the tissue is."""
    y, x = np.ogrid[: shape[0], : shape[1]]
    y, x = y / shape[0], x / shape[1]
    tissue = np.hypot((y - 0.4) / 0.3, (x - 0.25) / 0.2) < 1
    tissue &= np.hypot((y - 0.4) / 0.1, (x - 0.25) / 0.07) > 1
    tissue |= np.hypot((y - 0.75) / 0.15, (x - 0.8) / 0.1) < 1
    stain = pictures.immunohistochemistry()[:250, :250] * 0.85
    stain = np.pad(stain, [(0, n - 250) for n in shape] + [(0, 0)], "symmetric")
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 3, (*shape, 1)), 0.7)
    return np.where(tissue[..., None], stain, glass + noise).astype(np.uint8), tissue


def pack_czi_segment(segment_id, content):
    content += bytes(-len(content) % 32)
    return struct.pack("<16sqq", segment_id, len(content), len(content)) + content


def pack_czi_entry(pixels, starts, file_position):
    """Return the directory entry of a subblock; see `write_czi` for `pixels` and `starts`."""
    starts = {"X": 0, "Y": 0, **starts}
    factor = starts.pop("factor", 1)
    file_part = starts.pop("file_part", 0)
    stored_sizes = dict(zip("YX", pixels.shape, strict=False))
    pixel_type = {"uint8": (0, 3), "uint16": (1, 4), "float32": (2, 8)}[pixels.dtype.name]
    fields = pixel_type[pixels.ndim - 2], file_position, file_part, 0, 2 * (factor > 1), len(starts)
    entry = struct.pack("<2siqiiB5xi", b"DV", *fields)
    for dim, start in starts.items():
        stored_size = stored_sizes.get(dim, 1)
        size = round(stored_size * factor) if dim in "YX" else 1
        entry += struct.pack("<4siifi", dim.encode(), start, size, 0, stored_size)
    return entry


def build_czi_xml(channel_names=(), spacing=None, interval=0):
    """Return the metadata. `spacing` maps an axis letter to metres; `interval` is in seconds."""
    channels = "".join(f'<Channel Name="{name}"/>' for name in channel_names)
    distances = "".join(
        f'<Distance Id="{axis}"><Value>{size}</Value></Distance>'
        for axis, size in (spacing or {}).items()
    )
    return (
        f"<ImageDocument><Metadata><Information><Image><Dimensions><Channels>{channels}</Channels>"
        f"<T><Positions><Interval><Increment>{interval}</Increment></Interval></Positions></T>"
        f"</Dimensions></Image></Information><Scaling><Items>{distances}</Items></Scaling>"
        "</Metadata></ImageDocument>"
    ).encode()


def write_czi(path, subblocks, timestamps=(), **metadata):
    """Write uncompressed `subblocks`: pairs of YX or BGR pixels and the start of each dimension.

    The starts may also hold the `factor` of a pyramid level, and a `file_part`.
    """
    content = bytearray(32 + 512)
    entries = []
    for pixels, starts in subblocks:
        entries.append(pack_czi_entry(pixels, starts, len(content)))
        header = (struct.pack("<iiq", 0, 0, pixels.nbytes) + entries[-1]).ljust(256, b"\0")
        content += pack_czi_segment(b"ZISRAWSUBBLOCK", header + pixels.tobytes())
    times = struct.pack(f"<ii{len(timestamps)}d", 0, len(timestamps), *timestamps)
    attachment = struct.pack("<2s10xq20x8s80s", b"A1", len(content), b"CZTIMS", b"TimeStamps")
    header = struct.pack("<i12x128s112x", len(times), attachment)
    content += pack_czi_segment(b"ZISRAWATTACH", header + times)
    attachments_position = len(content)
    content += pack_czi_segment(b"ZISRAWATTDIR", struct.pack("<i252x", 1) + attachment)
    xml = build_czi_xml(**metadata)
    metadata_position = len(content)
    content += pack_czi_segment(b"ZISRAWMETADATA", struct.pack("<i252x", len(xml)) + xml)
    positions = len(content), metadata_position, attachments_position
    directory = struct.pack("<i124x", len(entries)) + b"".join(entries)
    content += pack_czi_segment(b"ZISRAWDIRECTORY", directory)
    header = struct.pack("<i48xqq4xq", 1, *positions).ljust(512, b"\0")
    content[: 32 + 512] = pack_czi_segment(b"ZISRAWFILE", header)
    Path(path).write_bytes(content)
    return path


def czi(path, scenes, **metadata):
    """Write `scenes`: pairs of an (x, y) offset and CZYX pixels, optionally with BGR samples."""
    subblocks = [
        (pixels[c, z], {"X": x, "Y": y, "Z": z, "C": c, "S": scene_index})
        for scene_index, ((x, y), pixels) in enumerate(scenes)
        for c, z in np.ndindex(pixels.shape[:2])
    ]
    return write_czi(path, subblocks, **metadata)


def imaris(path, pixels, size=(2, 0.5, 0.25), corner=(10, 20, 30)):
    """From (t, c, z, y, x), with a second level."""
    import h5py

    def note(node, **values):
        for name, value in values.items():
            node.attrs[name] = np.frombuffer(str(value).encode(), "S1")

    with h5py.File(path, "w") as file:
        for number, level in enumerate((pixels, pixels[..., ::2, ::2])):
            for t, c in np.ndindex(level.shape[:2]):
                group = file.create_group(
                    f"DataSet/ResolutionLevel {number}/TimePoint {t}/Channel {c}"
                )
                padded = np.pad(level[t, c], [(0, -n % 16) for n in level.shape[2:]])
                group.create_dataset("Data", data=padded, chunks=(4, 16, 16), compression=2)
                note(group, **{f"ImageSize{a}": level.shape[2 + n] for n, a in enumerate("ZYX")})
        image = file.create_group("DataSetInfo/Image")
        for n, (start, step, length) in enumerate(zip(corner, size, pixels.shape[2:], strict=True)):
            note(image, **{f"ExtMin{2 - n}": start, f"ExtMax{2 - n}": start + step * length})
        note(image, Unit="um")
        for c in range(pixels.shape[1]):
            note(file.create_group(f"DataSetInfo/Channel {c}"), Name=f"Dye {c}")
        times = {f"TimePoint{t + 1}": f"2020-01-01 10:0{t}:00.000" for t in range(len(pixels))}
        note(file.create_group("DataSetInfo/TimeInfo"), **times)
    return path


def ilastik(path, datasets, keys="zyxc", units=None):
    import h5py

    sizes = {"z": 2, "y": 0.5, "x": 0.5} if units else {}
    tags = [{"key": k, "typeFlags": 2, "resolution": sizes.get(k, 0)} for k in keys]
    with h5py.File(path, "w") as file:
        for name, pixels in datasets.items():
            dataset = file.create_dataset(name, data=pixels, compression=1)
            dataset.attrs["axistags"] = json.dumps({"axes": tags})
            if units:
                dataset.attrs["axis_units"] = json.dumps(dict.fromkeys("zyx", units))
    return path


def lif(path, pixels, name="stack"):
    """Write uint8 `pixels` with the axes tile, z, channel, y and x."""
    return write_lif(path, pixels, "MZCYX", name=name)


def write_lif(path, pixels, dims, tags=None, name="stack"):
    """Write the memory behind `pixels`, so that a view of a larger array gives padded strides.

    `dims` has a letter per axis, as liffile names them. `tags` is each channel's ChannelTag.
    """
    ids = {"X": 1, "Y": 2, "Z": 3, "T": 4, "λ": 5, "A": 6, "M": 10, "L": 11}
    steps = {"X": 5e-7, "Y": 5e-7, "Z": -2e-6}
    sizes = dict(zip(dims, pixels.shape, strict=True))
    strides = dict(zip(dims, pixels.strides, strict=True))
    dimensions = "".join(
        f'<DimensionDescription DimID="{ids[dim]}" NumberOfElements="{size}" Origin="0" '
        f'Length="{steps.get(dim, 1) * (size - 1)}" Unit="{"s" if dim == "T" else "m"}" '
        f'BitInc="0" BytesInc="{strides[dim]}"/>'
        for dim, size in sizes.items()
        if dim in ids
    )
    offsets = [
        channel * strides.get("C", 0) + sample * strides.get("S", 0)
        for channel, sample in np.ndindex(sizes.get("C", 1), sizes.get("S", 1))
    ]
    channels = "".join(
        f'<ChannelDescription DataType="0" ChannelTag="{tags[index] if tags else 0}" '
        f'Resolution="{8 * pixels.itemsize}" NameOfMeasuredQuantity="" Min="0" Max="255" Unit="" '
        f'LUTName="{("Green", "Red")[index % 2]}" IsLUTInverted="0" BytesInc="{offset}" '
        'BitInc="0"/>'
        for index, offset in enumerate(offsets)
    )
    memory = (pixels if pixels.flags.c_contiguous else pixels.base).tobytes()
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="project"><Data><Experiment/></Data>'
        f'<Memory Size="0" MemoryBlockID="MemBlock_0"/><Children><Element Name="{name}"><Data>'
        f"<Image><ImageDescription><Channels>{channels}</Channels><Dimensions>{dimensions}"
        f'</Dimensions></ImageDescription></Image></Data><Memory Size="{len(memory)}" '
        'MemoryBlockID="MemBlock_1"/><Children/></Element></Children></Element>'
        "</LMSDataContainerHeader>"
    )
    content = struct.pack("<IIBI", 0x70, 2 * len(xml) + 5, 0x2A, len(xml)) + xml.encode("utf-16le")
    for block, stored in (("MemBlock_0", b""), ("MemBlock_1", memory)):
        content += struct.pack("<IIBQBI", 0x70, 34, 0x2A, len(stored), 0x2A, len(block))
        content += block.encode("utf-16le") + stored
    Path(path).write_bytes(content)
    return path


def write_lsm(path, pixels, interval=0):
    """Write uint16 `pixels` with the axes position, T, Z, C, Y and X, at 2 × 0.5 × 0.25 µm."""
    position_count, frame_count, depth, channel_count, height, width = pixels.shape
    fields = np.dtype(tifffile.TIFF.CZ_LSMINFO)
    info = np.zeros((), fields)
    values = {"MagicNumber": 0x0400494C, "StructureSize": fields.itemsize, "ScanType": 6}
    values |= {"DimensionX": width, "DimensionY": height, "DimensionZ": depth}
    values |= {"DimensionChannels": channel_count, "DimensionTime": frame_count}
    values |= {"DimensionP": position_count, "DataType": 2, "TimeIntervall": interval}
    values |= {"VoxelSizeX": 2.5e-7, "VoxelSizeY": 5e-7, "VoxelSizeZ": 2e-6}
    for name, value in values.items():
        info[name] = value
    tags = [(34412, "B", fields.itemsize, info.tobytes(), False)]
    options = {"photometric": "rgb", "planarconfig": "separate", "metadata": None}
    with tifffile.TiffWriter(path) as file:
        for index, plane in enumerate(pixels.reshape(-1, *pixels.shape[-3:])):
            file.write(plane, extratags=None if index else tags, **options)
            file.write(np.zeros((3, 8, 8), np.uint8), subfiletype=1, **options)
    return path


def dicom(folder, volume, name="{}.dcm", series=1, step=(0, 0, 2), slopes=None, frames=1):
    """The files' names and numbers run in another order than their positions."""
    from pydicom import Dataset, uid

    Path(folder).mkdir(exist_ok=True)
    paths = []
    for number, plane in enumerate(volume):
        file = Dataset()
        file.SOPClassUID, file.SOPInstanceUID = uid.CTImageStorage, uid.generate_uid()
        file.StudyInstanceUID, file.SeriesInstanceUID = "1.2.3", f"1.2.3.{9 - series}"
        file.SeriesNumber, file.SeriesDescription, file.Modality = series, f"Scan {series}", "CT"
        at = number % (len(volume) // frames)
        file.InstanceNumber = number + 1 if frames > 1 else len(volume) - number
        file.ImagePositionPatient = (np.add((5, 6, 7), np.multiply(step, at))).tolist()
        file.ImageOrientationPatient, file.PixelSpacing = [1, 0, 0, 0, 1, 0], [0.5, 0.25]
        file.SliceThickness = 2
        file.RescaleSlope, file.RescaleIntercept = slopes[number] if slopes else 1, -1000
        file.set_pixel_data(plane, "MONOCHROME2", 16)
        paths.append(Path(folder, name.format(number * 7 % 101 + 200 * series)))
        file.save_as(paths[-1], enforce_file_format=True)
    return paths


@contextmanager
def edited(path):
    from pydicom import dcmread

    yield (file := dcmread(path))
    file.save_as(path)


def enhanced_dicom(path, frames, depths, slopes):
    from pydicom import Dataset, uid

    def group(**values):
        item = Dataset()
        item.update(values)
        return [item]

    (file,) = group(SOPClassUID=uid.EnhancedCTImageStorage, SOPInstanceUID=uid.generate_uid())
    file.SharedFunctionalGroupsSequence = group(
        PixelMeasuresSequence=group(PixelSpacing=[0.5, 0.25]),
        PlaneOrientationSequence=group(ImageOrientationPatient=[1, 0, 0, 0, 1, 0]),
    )
    file.PerFrameFunctionalGroupsSequence = [
        group(
            PlanePositionSequence=group(ImagePositionPatient=[0, 0, depth]),
            PixelValueTransformationSequence=group(RescaleSlope=slope, RescaleIntercept=0),
        )[0]
        for depth, slope in zip(depths, slopes, strict=True)
    ]
    file.set_pixel_data(frames, "MONOCHROME2", 16)
    file.save_as(path, enforce_file_format=True)

"""ImageJ itself opens our files, and we open its ROIs. Needs Debian's imagej and a JDK."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tifffile

from napari_adaptels import io

JAR = Path("/usr/share/java/ij.jar")
PROGRAM = """
import ij.*; import ij.gui.*; import ij.io.*; import ij.process.*; import java.util.zip.*;

public class Check {
    public static void main(String[] names) throws Exception {
        for (String name : names) {
            ImagePlus image = new Opener().openImage(name);
            var c = image.getCalibration();
            System.out.println(image.getNSlices() + " " + c.pixelDepth + " " + c.pixelHeight + " "
                + c.pixelWidth + " " + image.getStack().getProcessor(2).getf(3, 1) + " "
                + c.getUnit());
        }
        ImagePlus painted = IJ.createImage("", "16-bit black", 40, 30, 3);
        var zip = new ZipInputStream(new java.io.FileInputStream("RoiSet.zip"));
        for (ZipEntry entry; (entry = zip.getNextEntry()) != null;) {
            Roi roi = new RoiDecoder(zip.readAllBytes(), entry.getName()).getRoi();
            ImageProcessor plane = painted.getStack().getProcessor(roi.getPosition());
            plane.setValue(Integer.parseInt(roi.getProperty("label")));
            plane.fill(roi);
        }
        new FileSaver(painted).saveAsTiffStack("painted.tif");
        Roi[] drawn = {
            new Roi(3, 4, 20, 11), new OvalRoi(3, 4, 31, 20), new Roi(3, 4, 30, 20, 12),
            new PolygonRoi(new int[] {2, 35, 11}, new int[] {1, 8, 27}, 3, Roi.POLYGON),
            new ShapeRoi(new Roi(1, 1, 30, 25)).not(new ShapeRoi(new OvalRoi(5, 5, 14, 12))),
        };
        for (int i = 0; i < drawn.length; i++) {
            ImageProcessor mask = new ByteProcessor(40, 30);
            mask.setValue(1);
            mask.fill(drawn[i]);
            new FileSaver(new ImagePlus("", mask)).saveAsTiff(i + ".tif");
            RoiEncoder.save(drawn[i], i + ".roi");
        }
    }
}
"""


@pytest.mark.skipif(not (JAR.exists() and shutil.which("javac")), reason="needs ImageJ and a JDK")
def test_imagej(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labels = rng.choice([1, 2, 300], (3, 30, 40), p=[0.7, 0.2, 0.1])
    labels[1, 1, 3], labels[2, 5:9, 5:20] = 300, 7
    for name, unit in (("um.tif", "µm"), ("plain.tif", None), ("a.tif", "Å")):
        io.write_labels(name, labels, io.Image(labels, "ZYX", (2, 0.5, 0.25), unit))
    io.write_labels("wide.tif", labels * 1000, io.Image(labels, "ZYX", (2, 0.5, 0.25), "µm"))
    io.write_polygons("RoiSet.zip", labels, tolerance=0)
    Path("Check.java").write_text(PROGRAM)
    java = ["java", "-Djava.awt.headless=true", "-Dfile.encoding=UTF-8", f"-Duser.home={tmp_path}"]
    files = ["um.tif", "plain.tif", "a.tif", "wide.tif"]
    printed = subprocess.check_output([*java, "-cp", JAR, "Check.java", *files], encoding="utf-8")

    *narrow, wide = printed.splitlines()
    sizes = ("2.0 0.5 0.25 300.0 µm", "2.0 0.5 0.25 300.0 pixel", "2.0E-4 5.0E-5 2.5E-5 300.0 µm")
    assert narrow == [f"3 {size}" for size in sizes]
    assert wide.split()[2:] == ["0.5", "0.25", "300000.0", "µm"]  # Depth needs Bio-Formats.
    np.testing.assert_array_equal(tifffile.imread("painted.tif"), labels)
    for number, ties in enumerate((0, 0, 8, 2, 0)):
        ours, _ = io.read_annotation(f"{number}.roi", (30, 40))
        assert np.count_nonzero(ours != tifffile.imread(f"{number}.tif")) <= ties, number

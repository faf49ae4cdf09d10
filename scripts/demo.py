"""Opens napari on a sample with the Superpixels widget."""

import argparse
import time
from pathlib import Path
from typing import Any

import napari
from qtpy.QtWidgets import QApplication


def wait_for(widget: Any) -> None:
    while widget.busy:
        QApplication.processEvents()
        time.sleep(0.01)
    if widget.result is None:
        raise SystemExit(f"No result: {widget.message.text()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--screenshot", type=Path, help="save the window as a picture, and exit")
    arguments = parser.parse_args()

    viewer = napari.Viewer()
    viewer.window.resize(1200, 640)
    viewer.open_sample("napari-adaptels", "histology")
    _, widget = viewer.window.add_plugin_dock_widget("napari-adaptels", "Superpixels")
    QApplication.processEvents()
    viewer.reset_view()
    if not arguments.screenshot:
        napari.run()
        return
    wait_for(widget)
    viewer.screenshot(str(arguments.screenshot), canvas_only=False, flash=False)
    print(f"{widget.status.text()}; saved {arguments.screenshot}")
    viewer.close()


if __name__ == "__main__":
    main()

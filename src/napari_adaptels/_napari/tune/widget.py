"""Sweeps and fits for the image in the Superpixels widget."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from napari.components import ViewerModel
from napari.utils.events import Event
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog, QLabel, QTabBar, QWidget

from ..._grid.boxes import whole
from ..._image.features import Features
from ..._methods.table import METHODS
from ..._session.jobs import Job
from ..._session.subject import Subject
from ..._session.sweep_area import SweepArea, read_truth
from ..._session.view import View
from ..._settings import Settings
from ..._util.lazy import Array
from ..._util.workers import Workers
from ...tuning.fitting import Fit, fit_features
from ...tuning.sweeping import Sweep, thresholds_around
from ...tuning.trials import Trial, run_trials, sweep_rows
from ..common.as_labels import LabelsOffer
from ..common.background import Background, Later
from ..common.controls import LogSlider, Message, side_by_side
from ..common.dock import DockedWidget
from ..common.edits import Edits
from .comparing import Comparing
from .controls import TuneControls
from .leaks import Leaks
from .others import other_truths
from .plots import Plots
from .sheet import MOST_ZOOM, Sheet

_FORMATS = {"Picture (*.png *.pdf *.svg)": ".png", "Table (*.csv)": ".csv"}


class _Plan(NamedTuple):
    region: SweepArea
    rows: list[str]
    columns: list[float]


class TuneWidget(DockedWidget):
    """Compares scales and methods on what is in view, and hands the choice to Superpixels."""

    title, share_of_window = "Tune", 0.5

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.controls, self.sheet, self.plots = TuneControls(self.host), Sheet(), Plots()
        self.status, self.message, self.tabs = Message(), Message(), QTabBar()
        self.comparing, self.as_labels = Comparing(self.host), LabelsOffer(self.host)
        self.zoom = LogSlider(1, 1, MOST_ZOOM, "Of all tiles. Drag in one to pan them.")
        self.jobs = Background(self)
        self._exports = Background(self, finish_at_exit=True)
        self._leaks = Leaks(self.host, self)
        self._truth_edits = Edits(self)
        self._plan: _Plan | None = None
        self._fitted: Settings | None = None  # The status speaks of these.
        self._sweep_when_ready = True
        self._sweep_soon = Later(self, self.sweep)
        self._removal = Later(self, self._follow_leaks)  # Not while napari removes a layer.
        self._lay_out()
        self._connect()
        self._report("")
        self._sweep_soon.start()

    @property
    def trials(self) -> list[Trial]:
        return [tile.trial for tile in self.sheet.tiles]

    @property
    def busy(self) -> bool:
        waiting = self._sweep_soon.isActive() or self._removal.isActive()
        own = waiting or any(jobs.busy for jobs in self._all_jobs())
        return own or self._truth_edits.is_waiting or self.host.is_segmenting

    def sweep(self, *_: object) -> None:
        controls = self.controls
        truth, methods = controls.truth_data, controls.chosen_methods
        count, step, others = controls.columns.value, controls.step.value, self._others()

        def work(subject: Subject, settings: Settings, view: View | None, job: Job) -> None:
            rows = sweep_rows(settings, methods, (settings.compactness, 4 * settings.compactness))
            preparing = job.workers("Preparing the image")
            region = SweepArea.in_view(subject, settings, _plane(view), preparing)
            known = None if truth is None else read_truth(truth, subject, region.box)
            centre = region.threshold(settings, preparing)
            columns = thresholds_around(centre, count, step)
            job.emit(_Plan(region, list(rows), columns))
            more, workers = _features_of(others, settings, preparing), job.workers("Sweeping")
            for trial in run_trials(region.features, rows, columns, known, workers, more):
                job.emit(trial)

        self._submit("Sweeping…", work)
        self._sweep_when_ready = self.session.subject is None

    def fit(self, *_: object) -> None:
        controls = self.controls
        truth, keep, strokes = controls.truth_data, controls.keep.value, controls.strokes.value
        others = self._others()

        def work(subject: Subject, settings: Settings, view: View | None, job: Job) -> None:
            if truth is None:
                raise ValueError("Fill a few objects in a Labels layer, and choose it as Truth.")
            preparing = job.workers("Preparing the image")
            if subject.lazy:
                region = SweepArea.in_view(subject, settings, _plane(view), preparing)
                features, box = region.features, region.box
            else:
                features, box = subject.features(settings, preparing), whole(subject.shape)
            annotated = [
                (features, read_truth(truth, subject, box)),
                *_features_of(others, settings, preparing),
            ]
            methods, workers = [settings.method], job.workers("Fitting")
            job.emit(fit_features(annotated, settings, methods, keep / 100, strokes, workers))

        self._submit("Fitting…", work)

    def export(self, path: str | Path) -> None:
        """Save the tiles so far as .csv, .png, .pdf or .svg."""
        if self._plan is None or not self.trials:
            self.message.say("There is nothing to export yet: sweep first.")
            return
        sweep = Sweep(self.trials, self._plan.region.backdrop)

        def work(job: Job) -> None:
            sweep.save(path)
            job.emit(f"Saved {Path(path).name}.")

        self.controls.export.enabled = False  # A newer request would drop a waiting one.
        self._exports.submit(work)

    def shut_down(self) -> None:
        self._sweep_soon.stop()
        self._removal.stop()
        self._truth_edits.watch([])
        self._leaks.remove()
        self.comparing.stop()
        for jobs in self._all_jobs():
            jobs.close()

    def _others(self) -> list[tuple[Subject, Array]]:
        chosen = self.controls.truth_layer
        return (
            other_truths(self.host, chosen)
            if chosen is not None and self.controls.all_images.value
            else []
        )

    def _all_jobs(self) -> tuple[Background, ...]:
        return self.jobs, self._exports, self._leaks.jobs

    def _lay_out(self) -> None:
        controls = self.controls
        for title, page in (("Sheet", self.sheet), ("Plots", self.plots)):
            self.tabs.addTab(title)
            self.tabs.currentChanged.connect(partial(_show_page, page, self.tabs.count() - 1))
        self.plots.hide()
        self.tabs.setTabToolTip(0, "Click a tile to use it, drag to pan, and Ctrl+wheel to zoom.")
        self.tabs.setTabToolTip(1, "Count, sizes and scores, against T.")
        self.zoom.box.hide()
        self.zoom.setMinimumWidth(90)
        self.lay_out(
            (
                side_by_side(controls.sweep, self.comparing, wide=1),
                self.as_labels,
                controls.why_no_truth,
                controls.with_truth,
                self.status,
                self.message,
                side_by_side(self.tabs, QLabel("Zoom"), self.zoom, wide=2),
                self.sheet,
                self.plots,
                controls.more,
            ),
            footer=(controls.stop, controls.export),
        )
        # Tiles follow the width, so a bar that came and went could make them flicker.
        self.scroller.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        controls.show_truths()
        self.as_labels.follow()

    def _connect(self) -> None:
        controls, add, viewer = self.controls, self.connections.add, self.viewer
        add(self.session.choice_changed, self._outdate)
        add(self.session.subject_changed, self._outdate)
        add(self.session.result_changed, self._follow_result)
        controls.sweep.changed.connect(self.sweep)
        controls.fit.changed.connect(self.fit)
        controls.stop.changed.connect(self._cancel)
        controls.export.changed.connect(self._ask_where)
        controls.truth.changed.connect(self._take_truth)
        controls.all_images.changed.connect(self._take_truth)
        self.as_labels.converted.connect(self._use_as_truth)
        self.zoom.changed.connect(self.sheet.zoom_to)
        self.sheet.zoomed.connect(self.zoom.show_value)
        add(self.host.looks_changed, self.comparing.follow)
        controls.leaks.changed.connect(self._follow_leaks)
        self._truth_edits.made.connect(self._follow_leaks)
        controls.magnify.changed.connect(self.sheet.magnify)
        self.sheet.chosen.connect(self._adopt)
        self.plots.chosen.connect(self._adopt)
        self.jobs.result.connect(self._receive)
        self.jobs.cancelled.connect(self._cancel)
        self.jobs.failed.connect(self._fail)
        self._leaks.jobs.failed.connect(self.message.say)
        self._exports.result.connect(self._exported)
        self._exports.failed.connect(self._exported)
        add(viewer.layers.events, self._layer_event)
        add(viewer.events.theme, self._plot)
        for emitter in (viewer.dims.events.point, viewer.dims.events.order):
            add(emitter, self._leaks.draw)

    def _submit(self, status: str, work: Callable[..., None]) -> None:
        self.host.open_segmenter()
        self.jobs.cancel()
        subject, settings, view = self.session.subject, self.session.settings, self.host.view
        if subject is None:
            self._report("")
            return
        self._report(status, working=True)
        self.jobs.submit(lambda job: work(subject, settings, view, job))

    def _receive(self, result: _Plan | Trial | Fit) -> None:
        if isinstance(result, Fit):
            self._report(f"{result}.")
            self._fitted = result.settings
            self._adopt(result.settings)
        elif isinstance(result, _Plan):
            self._plan = result
            self.sheet.start(result.rows, result.columns)
            self._plot()
        elif (plan := self._plan) is not None:
            self.sheet.add(result, plan.region.backdrop)
            self._mark()
            if len(self.trials) == len(plan.rows) * len(plan.columns):
                images = len(result.image_scores)
                scores = f" Scores are the mean of {images} images." * (images > 1)
                self._report(
                    f"Click the tile whose scale suits you. Counts are for {plan.region}.{scores}"
                )
                self._plot()

    def _adopt(self, settings: Settings) -> None:
        self.host.open_segmenter()
        self.session.apply(settings)

    def _report(self, status: str, working: bool = False) -> None:
        self._fitted = None
        self.status.say(status)
        self.message.say("")
        self.controls.stop.visible = working
        self.controls.export.visible = not working

    def _fail(self, message: Exception) -> None:
        self._report("")
        self.message.say(message)

    def _cancel(self, *_: object) -> None:
        self.jobs.cancel()
        self._report("Cancelled.")
        self._plot()

    def _outdate(self) -> None:
        """What was found is of another image."""
        self.jobs.cancel()
        self.comparing.stop()
        self.as_labels.follow()
        self._leaks.let_go()
        self._removal.start()
        self._plan = None
        self.sheet.start([], [])
        self._plot()
        self._report("")

    def _plot(self, *_: object) -> None:
        self.plots.plot(self.trials, self.viewer.theme)
        self._mark()

    def _mark(self) -> None:
        if (result := self.session.result) is not None:
            current = result.settings
            if METHODS[current.method].scale == "segment_size" and not current.n_segments:
                size = current.segment_size or result.subject.usual_segment_size(current)
                current = replace(current, segment_size=size)
            self.sheet.mark(current)
            self.plots.mark(current)

    def _follow_result(self) -> None:
        self.as_labels.follow()
        if self._fitted not in (None, self.session.settings):
            self._report("")
        self._mark()
        self._follow_leaks()
        if self._sweep_when_ready:
            self.sweep()

    def _follow_leaks(self, *_: object) -> None:
        if self.controls.leaks.value and (truth := self.controls.truth_data) is not None:
            self._leaks.follow(truth)
        else:
            self._leaks.remove()

    def _take_truth(self, *_: object) -> None:
        layer = self.controls.truth_layer
        self._truth_edits.watch([] if layer is None else [layer])
        self._follow_leaks()
        if self.trials:
            self._sweep_soon.start()  # The scores are of another truth.

    def _use_as_truth(self, layer: object) -> None:
        self.controls.truth.value = layer

    def _layer_event(self, event: Event) -> None:
        if event.type in ("inserted", "removed", "name"):
            before = self.controls.truth_layer
            self.controls.show_truths()
            self.as_labels.follow()
            if self.controls.truth_layer is not before:
                self._take_truth()

    def _ask_where(self, *_: object) -> None:
        dialog = QFileDialog(self, "Export the sweep", "sweep", ";;".join(_FORMATS))
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(".png")
        dialog.filterSelected.connect(lambda name: dialog.setDefaultSuffix(_FORMATS[name]))
        if dialog.exec():
            self.export(dialog.selectedFiles()[0])

    def _exported(self, outcome: str | Exception) -> None:
        self.controls.export.enabled = True
        self.message.say(outcome)


def _plane(view: View | None) -> View:
    if view is None:
        raise ValueError("Show a part of the image in 2D first.")
    return view


def _show_page(page: QWidget, own: int, index: int) -> None:
    page.setVisible(index == own)


def _features_of(
    others: list[tuple[Subject, Array]], settings: Settings, workers: Workers
) -> list[tuple[Features, np.ndarray]]:
    return [(subject.features(settings, workers), np.asarray(truth)) for subject, truth in others]

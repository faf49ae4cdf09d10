"""The Annotate widget: it ties the tools to the session's image."""

from collections.abc import Callable

from magicgui.widgets import CheckBox, ComboBox
from napari.components import ViewerModel
from napari.layers import Image, Labels
from napari.utils.events import Event
from qtpy.QtWidgets import QButtonGroup

from ...annotate import Proposer
from ...annotate.regions import Point
from ..common.as_labels import LabelsOffer
from ..common.background import Background, Later
from ..common.choosing import choice_of
from ..common.controls import (
    Fold,
    Form,
    Message,
    button,
    evenly,
    heading,
    narrow,
    side_by_side,
)
from ..common.dock import DockedWidget
from .browsing import Browsing
from .copying import Copying
from .desk import Desk
from .document import Document
from .exports import Exports
from .finding import Finding
from .guide import next_step
from .label_set_controller import LabelSetController
from .label_set_panel import LabelSetPanel
from .labels import LabelChoice
from .models import Models
from .picking import Picking
from .pointer import BACKGROUND, BRUSH, DELETE, MERGE, OBJECT, PAN, SPLIT, Pointer
from .proposals import Proposals
from .review import Review
from .saving import Saving
from .scale import BrushScale
from .supplies import Supplies
from .surfaces import Surfaces
from .tidying import Tidying

_TOOLS = {
    OBJECT: (
        "Object (W)",
        "Click an object, or drag from its middle to its edge.\n"
        "Click beside it to add, right-click to take away.",
    ),
    BRUSH: ("Segments (Q)", "Click or drag to paint segments.\nThe right button erases."),
    BACKGROUND: ("Background", "Drag over what is no object.\nThe right button erases."),
    MERGE: ("Merge", "Click an object, and then the one that joins it."),
    SPLIT: ("Split", "Click in each of two parts of one object."),
    DELETE: ("Delete", "Click an object to erase all of it."),
    PAN: ("Pan", "Drag to move the view."),
}
_ALWAYS = "Space+drag: pan   ·   Hold I: the image alone"
_LINE_STRENGTH = 0.55  # Of the segments' boundaries, under the brush.


class AnnotateWidget(DockedWidget):
    """Paints segments and objects into `<image> annotation`."""

    title = "Annotate"

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        self.host.open_segmenter()
        self.desk, self._supplies = Desk(self.host, self), Supplies(self.host, self)
        self.label_set_controller = LabelSetController(self.desk)
        self.document: Document | None = None
        self.pointer: Pointer | None = None
        self.tool, self._has_chosen = OBJECT, False
        self._cover: Image | None = None
        self._after_layers = Later(self, self._follow_layers)
        self._lay_out()
        self._connect()
        self._take_document()
        self.label_sets.show_names()

    @property
    def busy(self) -> bool:
        """Whether any layer or tool is still to change."""
        waiting = self.desk.busy or self.host.has_edits_waiting or self._after_layers.isActive()
        waiting = waiting or self.proposals.is_waiting or self.finding.is_waiting
        return waiting or self.host.is_segmenting or any(jobs.busy for jobs in self._all_jobs())

    def choose_tool(self, tool: str) -> None:
        self.tool, self._has_chosen = tool, True
        self._tool_buttons[tool].setChecked(True)
        self.host.open_segmenter()
        if self.document is not None and self.document.layer in self.viewer.layers:
            self.document.layer.mode = "pan_zoom"
            self.viewer.layers.selection.active = self.document.layer
        self._follow_controls()
        self._follow_segments()

    def start_layer(self) -> None:
        self.label_set_controller.create_label_set()

    def shut_down(self) -> None:
        self.label_set_controller.close()
        self.desk.close()
        self._supplies.drop()
        self._after_layers.stop()
        for jobs in self._all_jobs():
            jobs.close()
        for annotation in self.session.all_annotations:
            annotation.flush()

    def _all_jobs(self) -> list[Background]:
        parts = (
            self._supplies,
            self.proposals,
            self.finding,
            self.models,
            self.review,
            self.surfaces,
            self.tidying,
            self.copying,
            self.picking,
            self.saving,
            self.exports,
        )
        return [part.jobs for part in parts]

    def _lay_out(self) -> None:
        self.layer = narrow(ComboBox(tooltip="The layer that is painted."))
        self._tool_buttons, group = {}, QButtonGroup(self)
        for tool, (text, hint) in _TOOLS.items():
            control = button(text, f"{tool}\n{hint}", self._chooser(tool))
            control.setCheckable(True)
            control.setChecked(tool == self.tool)
            group.addButton(control)
            self._tool_buttons[tool] = control
        self.erase = CheckBox(text="Eraser (H)", tooltip="Clicks and drags take paint away.")
        self.in_slice = CheckBox(text="This slice only (J)", tooltip="Otherwise paint in 3D.")
        self.protect = CheckBox(
            text="Protect other labels (B)",
            tooltip="Paint only where there is no label, and erase only the selected one.",
        )
        self.message, self.hints = Message(), Message()
        self.hints.setStyleSheet("font-size: 11px; min-height: 42px")
        self.labels, self.proposals, self.surfaces = LabelChoice(), Proposals(), Surfaces()
        self.picking, self.guide = Picking(self.host), Message()
        self.tidying, self.copying = Tidying(self._why_no_finder), Copying(self.desk, self.picking)
        self.saving = Saving(self.desk, self.picking, self.label_set_controller)
        self.label_sets = LabelSetPanel(self.label_set_controller)
        self.finding, self.review = Finding(self.proposals, self._offer_object_tool), Review()
        self.models = Models(self.desk, self.finding, self.proposals)
        self.browsing = Browsing(self.desk, self.label_set_controller)
        self.exports = Exports(self.desk, self.browsing)
        self.scale, self.as_labels = BrushScale(self.host), LabelsOffer(self.host)
        self.guide.setStyleSheet("border-left: 3px solid #4a90e2; padding: 3px")
        self.guide.setFixedHeight(2 * self.guide.fontMetrics().lineSpacing() + 12)
        self._tidying_fold = Fold(
            "Clean and interpolate", "Tidy objects, and fill in slices.", self.tidying
        )
        self._review_fold = Fold(
            "Review and measure",
            "A table of all objects, to check them by.",
            self.review,
            self.surfaces,
        )
        self.switch = button(
            "Annotate the image in view",
            "Go on with the image that you see, and its own annotation.",
            self._take_cover,
        )
        tools = list(self._tool_buttons.values())
        self.lay_out(
            (
                self.picking,
                self.saving.offer,
                self.as_labels,
                self.copying,
                self.label_sets,
                self.guide,
                heading("1  Mark"),
                evenly(*tools[:3]),
                evenly(*tools[3:]),
                self.scale,
                self.hints,
                self.labels,
                heading("2  Find"),
                self.finding,
                heading("3  Check"),
                self._review_fold,
                self._tidying_fold,
                Fold(
                    "Layer and painting",
                    "Which layer is painted, the eraser, and how far paint reaches.",
                    Form([("Layer", self.layer)]),
                    evenly(self.erase, self.in_slice),
                    self.protect,
                ),
                Fold("Model", "Save, load or forget what was learned.", self.models),
                Fold(
                    "Fill the rest from scribbles",
                    "Propose labels from a few strokes.",
                    self.proposals,
                ),
            ),
            footer=(
                self.message,
                self.switch,
                self.exports,
                self.saving,
                self.browsing,
                side_by_side(self.saving.buttons, self.exports.export_button),
            ),
        )

    def _connect(self) -> None:
        self.desk.opened.connect(self._take_document)
        self.label_set_controller.instances_loaded.connect(self.labels.next_object)
        self.desk.listed.connect(self._show_layers)
        self.desk.listed.connect(self.copying.show_choices)
        self.review.went_to.connect(self._show_reviewed)
        self._tidying_fold.toggled.connect(self._follow_segments)
        self.desk.said.connect(self.message.say)
        self._supplies.said.connect(self.message.say)
        self._supplies.finder_changed.connect(self._take_finder)
        self.finding.changed.connect(self._show_guide)
        self.as_labels.converted.connect(self.desk.choose)
        self.desk.listed.connect(self.as_labels.follow)
        self.saving.chose_outlines.connect(self.exports.import_outlines)
        self.layer.changed.connect(self._chose_layer)
        self.proposals.live.changed.connect(self._follow_segments)
        for switch in (self.erase, self.in_slice, self.protect):
            switch.changed.connect(self._follow_controls)
        add, session = self.connections.add, self.session
        for signal in (session.choice_changed, session.subject_changed, session.result_changed):
            add(signal, self._follow_segments)
        for show_status in (self.picking.show_status, self.saving.show_status):
            add(self.host.ticked, show_status)
            add(self.desk.listed, show_status)
        add(session.result_changed, self.scale.follow)
        add(self.host.front_changed, self._follow_controls)
        add(self.host.layers_changed, self.saving.look_for_earlier)
        add(self.viewer.layers.events, self._layer_event)
        add(self.viewer.layers.selection.events.active, self._show_hints)

    def _chooser(self, tool: str) -> Callable[[], None]:
        return lambda: self.choose_tool(tool)

    def _keys(self) -> dict[str, Callable[[], object]]:
        """Letters that napari gives to no kind of layer."""
        return {
            "Q": self._chooser(BRUSH),
            "W": self._chooser(OBJECT),
            "H": self.erase.native.toggle,
            "J": self.in_slice.native.toggle,
            "N": self.labels.next_object,
            "Shift+N": lambda: self.message.say(self.tidying.carry()),
            ",": lambda: self.review.step(-1),
            ".": self.review.step,
            "K": self.review.mark,
            "U": self.proposals.go_to_least_certain,
            "G": self._accept_under_cursor,
            "Control+Z": self._undo,
        }

    # Which layer.

    def _chose_layer(self, layer: Labels | str) -> None:
        self.desk.choose(layer if isinstance(layer, Labels) else None)

    def _take_document(self) -> None:
        if self.document is not None and self.pointer is not None:
            self.pointer.close()
            for key in (*self._keys(), "Space"):
                self.document.layer.bind_key(key, None, overwrite=True)
        self.document, self.pointer = self.desk.document, None
        self.message.say("")
        if self.document is not None:
            layer, add = self.document.layer, self.document.connections.add
            self.pointer = Pointer(self.document, self._why_not, self.finding, self._supplies)
            self.pointer.said.connect(self.message.say)
            for key, action in self._keys().items():
                layer.bind_key(key, lambda _, action=action: action(), overwrite=True)
            layer.bind_key("Space", self.pointer.pan_while_held, overwrite=True)
            add(layer.events.mode, self._show_hints)
            add(layer.events.preserve_labels, self._show_protection)
            self.document.changed.connect(self._show_guide)
            self.document.classes_changed.connect(self._take_suitable_tool)
            self._show_protection()
        self._take_suitable_tool()
        self._follow_segments()
        for section in (
            self.picking,
            self.labels,
            self.proposals,
            self.finding,
            self.models,
            self.browsing,
            self.review,
            self.surfaces,
            self.tidying,
            self.saving,
            self.exports,
        ):
            section.take(self.document)
        self._show_layers()
        self._follow_controls()
        self._follow_layers()
        self._show_guide()

    def _show_layers(self) -> None:
        choices = [(layer.name, layer) for layer in self.desk.choices()]
        chosen = self.document.layer if self.document else None
        is_listed = any(layer is chosen for _, layer in choices)
        with self.layer.changed.blocked():
            self.layer.choices = choices if is_listed else [("None", ""), *choices]
            self.layer.value = chosen if is_listed else ""

    def _layer_event(self, event: Event) -> None:
        if event.type in ("inserted", "removed", "reordered", "visible", "opacity", "blending"):
            self._after_layers.start()

    def _follow_layers(self) -> None:
        """Say at once that another image covers the annotation, and offer the way out."""
        document, before, self._cover = self.document, self._cover, None
        if document is not None and document.is_current:
            middle = document.middle_of_view()
            self._cover = self.host.image_over(document.layer, middle)
            if self._cover is not before:
                self.message.say(document.why_unseen(middle) if self._cover else "")
        self.switch.setVisible(self._image_in_view() not in (None, self.session.image))
        self._show_hints()

    def _image_in_view(self) -> Image | None:
        """One that covers the annotation, or that shows in place of its hidden image."""
        if self._cover is not None or self.document is None or self.document.image.visible:
            return self._cover
        return next((image for image in self.host.images[::-1] if image.visible), None)

    def _take_cover(self) -> None:
        if (image := self._image_in_view()) in self.host.images:
            self.session.choose(choice_of(image))

    # The tools.

    def _follow_controls(self, *_: object) -> None:
        if self.document is not None and self.pointer is not None:
            self.pointer.tool = self.tool if self.isVisible() or self.host.front is self else PAN
            self.pointer.erase = self.erase.value
            self.pointer.in_slice = self.in_slice.value
            self.pointer.refresh()
            self.document.layer.preserve_labels = self.protect.value
        self.scale.setVisible(self.tool == BRUSH)
        self._show_hints()
        self._clear_the_view()

    def _clear_the_view(self) -> None:
        """The tools for objects do not use the segments, whose lines would hide their outlines."""
        if self.host.front is self and self.tool != PAN:
            self.host.set_looks(_LINE_STRENGTH * (self.tool == BRUSH))

    def _show_guide(self) -> None:
        has_image = self.desk.image is not None
        self.guide.say(
            next_step(self.document, self.finding, has_image, self.browsing.next.isEnabled())
        )

    def _take_suitable_tool(self) -> None:
        """Until the user chooses one. The object tool would read all of a lazy image."""
        if not self._has_chosen and (subject := self.session.subject) is not None:
            is_of_classes = self.document is not None and self.document.kind == "classes"
            self.tool = BRUSH if subject.lazy or is_of_classes else OBJECT
            self._tool_buttons[self.tool].setChecked(True)
            self._follow_controls()
            self._follow_segments()

    def _show_protection(self) -> None:
        if self.document is not None:
            self.protect.value = self.document.layer.preserve_labels

    def _show_hints(self, *_: object) -> None:
        layer = self.document and self.document.layer
        if layer and not layer.visible:
            self.hints.say("The annotation is hidden, so nothing is painted.")
        elif layer and (
            self.viewer.layers.selection.active is not layer or layer.mode != "pan_zoom"
        ):
            self.hints.say("Paused for another layer or napari's own tool. Click a tool to go on.")
        else:
            switches = [
                f"{s.text} is on." for s in (self.erase, self.in_slice, self.protect) if s.value
            ]
            always = _ALWAYS + "   ·   R: turn" * bool(layer and layer.ndim > 2)
            self.hints.say("\n".join([_TOOLS[self.tool][1], always, *switches]) if layer else "")

    def _undo(self) -> None:
        if self.pointer is not None:
            self.pointer.background.undo()

    def _offer_object_tool(self) -> None:
        """It is the one that accepts and rejects."""
        self.choose_tool(OBJECT if self.tool in (BRUSH, PAN) else self.tool)

    def _accept_under_cursor(self) -> None:
        if point := self.pointer and self.pointer.point_at(self.viewer.cursor.position):
            self.finding.accept(at=point)

    def _why_not(self) -> str:
        """Why the tool cannot act just now; "" if it can."""
        reason = (
            ""
            if self.tool in (MERGE, DELETE, BACKGROUND)
            else self._supplies.why_not(self.tool != BRUSH)
        )
        return reason or ("" if self.desk.is_settled else "The image is not ready yet.")

    def _why_no_finder(self) -> str:
        self._supplies.follow(self.document is not None)
        return self._supplies.why_not(needs_finder=True)

    def _show_reviewed(self, point: Point) -> None:
        self._review_fold.expand(animate=False)
        if self.pointer is not None:
            self.pointer.marker.focus_on(point)

    def _follow_segments(self, *_: object) -> None:
        is_wanted = self.tool in (OBJECT, SPLIT) or self.proposals.live.value
        is_wanted = is_wanted or self._tidying_fold.isExpanded()
        self._supplies.follow(is_wanted and self.document is not None)
        if self.document is not None:
            self._supplies.equip(self.document.annotator)

    def _take_finder(self) -> None:
        finder = self._supplies.finder
        self.proposals.use(Proposer(finder) if finder else None)
        if finder is not None and self.document is not None:
            self._supplies.equip(self.document.annotator)
            self.document.annotator.finish()
            if self.pointer is not None:
                self.pointer.make_early_clicks()

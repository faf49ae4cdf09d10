"""The controls that select, create and rename the label sets of the active image."""

from magicgui.widgets import ComboBox
from qtpy.QtWidgets import QInputDialog, QLabel

from ..common.controls import button, narrow, side_by_side
from .label_set_controller import LabelSetController
from .section import Section


class LabelSetPanel(Section):
    """Scripts may call `rename` with a name, which skips the dialog."""

    def __init__(self, controller: LabelSetController) -> None:
        super().__init__()
        self._controller = controller
        tooltip = (
            "Each kind of object, such as nuclei or spots, is a label set with its own layer and "
            "file. Next and Previous continue with the selected one."
        )
        self.names = narrow(ComboBox(tooltip=tooltip))
        self.new_button = button("New", "Start an empty label set.", controller.create_label_set)
        self.rename_button = button(
            "Rename…", "Rename this image's label set and its file.", self._ask_for_name
        )
        controls = QLabel("Label set"), self.names, self.new_button, self.rename_button
        self.stack(side_by_side(*controls, wide=1))
        self.names.changed.connect(controller.select_label_set)
        controller.names_changed.connect(self.show_names)
        controller.message_changed.connect(self._show_message)

    def rename(self, name: str) -> None:
        """Rename the active label set, or show why that is not possible."""
        try:
            self._controller.rename_label_set(name.strip())
        except (OSError, ValueError) as error:
            self.message.say(f"Not renamed: {error}")
        else:
            self.message.say("")

    def show_names(self) -> None:
        """List the label sets of the active image, and select the open one."""
        label_sets = self._controller.get_label_sets()
        document = self._controller.document
        names = label_sets.list_names() if label_sets else []
        active_name = document.annotation.work.label_set if document else ""
        choices = [(name, name) for name in names]
        with self.names.changed.blocked():
            self.names.choices = choices if active_name in names else [("None", ""), *choices]
            self.names.value = active_name if active_name in names else ""
        self.rename_button.setEnabled(document is not None)

    def _show_message(self) -> None:
        self.message.say(self._controller.message)

    def _ask_for_name(self) -> None:
        name, is_accepted = QInputDialog.getText(
            self, "Rename the label set", "Name, such as nuclei:", text=self.names.value
        )
        if is_accepted:
            self.rename(name)

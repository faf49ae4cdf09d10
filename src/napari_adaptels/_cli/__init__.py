"""The `adaptels` command. Libraries load only after parsing, so that --help answers at once."""

import logging
import warnings
from collections.abc import Sequence

from .arguments import make_parser
from .messages import describe, say, show_warning


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0 on success, 1 if anything failed, and 130 after Ctrl+C. Bad usage exits with 2."""
    arguments = make_parser().parse_args(argv)
    try:
        from . import commands

        if arguments.command == "gui":
            return commands.gui(arguments)
        for library in ("tifffile", "liffile"):  # We name damaged files ourselves.
            logging.getLogger(library).setLevel(logging.CRITICAL)
        with warnings.catch_warnings():
            warnings.simplefilter("always", UserWarning)
            warnings.showwarning = show_warning
            return int(getattr(commands, arguments.command)(arguments))
    except KeyboardInterrupt:
        say("Stopped. The same command continues a batch or a streamed image.")
        return 130
    except Exception as error:
        say(f"error: {describe(error)}")
        return 1

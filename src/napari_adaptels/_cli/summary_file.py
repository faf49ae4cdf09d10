"""The summary's CSV file, and the hidden JSON file from which it is generated.

Rows are merged in the JSON file, which also has their sources and the checksum of the CSV file.
So a CSV file that another program has saved is recognized, and is never parsed.
"""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath

from .._util.atomic import write_bytes
from ..io.paths import atomic, blaming
from ..io.table import as_text, write_csv
from .summary_rows import Row

_VERSION = 1
_KEY_COLUMNS = ("image", "scene", "model", "labels", "frame")


@dataclass(frozen=True)
class SummaryRecord:
    """The rows of one image or scene. Paths are relative to the summary's directory."""

    source: str
    scene: str
    rows: list[Row]
    # These are empty for rows that were imported from a summary of release 0.2.
    labels: str = ""
    model: str = ""
    options_digest: str = ""

    @property
    def is_error(self) -> bool:
        return "error" in self.rows[0]


class SummaryFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._records_path = path.with_name(f".{path.name}.json")

    @contextmanager
    def hold_lock(self) -> Iterator[None]:
        """Serialize updates by processes that share this summary."""
        from locket import lock_file

        with lock_file(str(self.path.with_name(f".{self.path.name}.lock"))):
            yield

    def read_records(self) -> tuple[list[SummaryRecord], bool]:
        """Return the stored records, and whether the CSV file is unchanged since it was written.

        There are no records if the CSV file has been deleted.
        """
        if not (self.path.exists() and self._records_path.exists()):
            return [], False
        with blaming(self._records_path):
            stored = json.loads(self._records_path.read_bytes())
            if stored["version"] != _VERSION:
                raise ValueError(f"It has version {stored['version']}; expected {_VERSION}.")
            records = [SummaryRecord(**fields) for fields in stored["records"]]
            return records, _compute_checksum(self.path) in stored["checksums"]

    def import_records(self) -> list[SummaryRecord]:
        """Parse a CSV file that is known to be as release 0.2 wrote it."""
        import pandas as pd

        table = pd.read_csv(
            self.path,
            dtype=dict.fromkeys(("image", "scene", "class"), str),
            keep_default_na=False,
            na_values=[""],
        )
        rows: dict[tuple[str, str], list[Row]] = {}
        for cells in table.to_dict("records"):
            row = {str(column): value for column, value in cells.items() if pd.notna(value)}
            rows.setdefault((row.pop("image"), row.pop("scene", "")), []).append(row)
        return [SummaryRecord(source, scene, group) for (source, scene), group in rows.items()]

    def write_records(self, records: Sequence[SummaryRecord], is_unchanged: bool) -> None:
        """Replace both files. `is_unchanged` is as `read_records` returned it."""
        import pandas as pd

        table = pd.DataFrame(_build_rows(records))
        # Integers stay so beside the missing values of a file that failed.
        table = table.astype({key: "Int64" for key in ("frame", "label", "count") if key in table})
        columns = [key for key in _KEY_COLUMNS if key in table]
        columns += sorted(table.columns.drop(columns), key=lambda column: column == "error")
        with atomic(self.path) as temporary_path:
            write_csv(temporary_path, table[columns])
            # The previous file stays valid too, in case its replacement fails.
            valid_paths = [temporary_path, self.path] if is_unchanged else [temporary_path]
            stored = {
                "version": _VERSION,
                "checksums": [_compute_checksum(path) for path in valid_paths],
                "records": [asdict(record) for record in records],
            }
            write_bytes(self._records_path, json.dumps(stored).encode())


def _build_rows(records: Sequence[SummaryRecord]) -> list[Row]:
    """Prefix each row with the columns that are needed to tell the records apart."""
    sources = {record.source for record in records}
    has_unique_names = len({PurePosixPath(source).name for source in sources}) == len(sources)
    is_included = {
        "scene": any(record.scene for record in records),
        "model": len({record.model for record in records if not record.is_error} - {""}) > 1,
        "labels": len({(record.source, record.scene) for record in records}) < len(records),
    }
    rows = []
    for record in records:
        keys = {"image": PurePosixPath(record.source).name if has_unique_names else record.source}
        keys |= {key: getattr(record, key) for key in is_included if is_included[key]}
        rows += [{key: as_text(text) for key, text in keys.items()} | row for row in record.rows]
    return rows


def _compute_checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()

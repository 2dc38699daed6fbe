"""Has `fsm plan import` read a spreadsheet with the columns id and title, and optionally needs and done."""

import csv
import io
from collections.abc import Iterator
from pathlib import PurePath

from fsm import InputError
from fsm.imports import Importer, SourceTask


class Spreadsheet(Importer):
    def recognises(self, text: str, path: PurePath) -> bool:
        return path.suffix.lower() == ".csv"

    def read(self, text: str, path: PurePath) -> Iterator[SourceTask]:
        rows = csv.DictReader(io.StringIO(text), restval="")
        for row in rows:
            cells = {name.strip().lower(): cell.strip() for name, cell in row.items() if name}
            if not any(cells.values()):
                continue
            if not (cells.get("id") and cells.get("title")):
                raise InputError(f"line {rows.line_num}: needs an id and a title")
            yield SourceTask(
                id=cells["id"],
                title=cells["title"],
                needs=tuple(cells.get("needs", "").split()),
                status="done" if cells.get("done", "").lower() in ("x", "yes", "true") else "open",
                group=path.name,
            )

"""Reading a file of examples."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from datasets import Dataset

from course_utils.examples.cells import CellError, as_column
from course_utils.examples.columns import plain_name, standard_names
from course_utils.examples.decoding import decode, read_bytes, require_size
from course_utils.examples.delimited import read_delimited, read_text
from course_utils.examples.json_records import read_json
from course_utils.examples.shapes import find_shape
from course_utils.examples.sheets import Sheet
from course_utils.examples.tables import in_memory, without_collection
from course_utils.examples.workbooks import read_workbook

SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".parquet", ".xlsx", ".xlsm", ".txt")


class ExampleFile(NamedTuple):
    examples: Dataset
    places: Sequence[int]
    """Where each example starts in the file, counted from 1."""
    unit: str
    """What `places` counts: "line", "row" or "item"."""
    unused: list[str]
    """The file's other columns."""


def read_examples(
    path: str | Path,
    *,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Dataset:
    """Read a file into one of the four shapes, with its cells as typed.

    It may be JSON Lines, JSON, CSV, TSV, Parquet, Excel or text, and gzipped. `columns` maps the
    file's names to the shape's, as in `{"title": "question"}`. Other columns are left out.
    """
    return read_file(path, columns=columns, encoding=encoding, sheet=sheet).examples


def read_file(
    path: str | Path,
    *,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> ExampleFile:
    """As `read_examples`, with each example's place in the file and the columns left unused."""
    path = Path(path).expanduser()
    with naming(path), without_collection():
        return _as_examples(_read_sheet(path, columns, encoding, sheet), columns)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _read_sheet(
    path: Path, columns: Mapping[str, str] | None, encoding: str | None, sheet: str | None
) -> Sheet:
    suffix, data = suffix_of(path), read_bytes(path)
    if suffix not in SUFFIXES:
        raise ValueError(f"its name does not end in one of {SUFFIXES}. Save it as one of those.")
    if suffix == ".parquet":
        return _read_parquet(data)
    if suffix in (".xlsx", ".xlsm"):
        return read_workbook(data, columns, sheet)
    if suffix in (".csv", ".tsv"):
        return read_delimited(decode(data, encoding), columns, "," if suffix == ".csv" else "\t")
    if suffix == ".txt":
        return read_text(decode(data, encoding), columns)
    return read_json(data, encoding)


def _read_parquet(data: bytes) -> Sheet:
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        require_size(sum(group.total_byte_size for group in groups))
        table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"it is not a whole Parquet file ({error}).") from None
    cells = dict(zip(table.column_names, table.columns, strict=True))
    return Sheet(cells, range(1, len(table) + 1), "row")


def _as_examples(sheet: Sheet, columns: Mapping[str, str] | None) -> ExampleFile:
    if not sheet.places:
        raise ValueError("it holds no examples.")
    names = standard_names(list(sheet.columns), columns)
    system = next((name for name in sheet.columns if plain_name(name) == "system"), None)
    system, table = system if "messages" in names else None, {}
    for standard, name in names.items():
        try:
            table[standard] = as_column(
                sheet.columns[name],
                standard,
                required=standard in find_shape(names).required,
                systems=sheet.columns[system] if system else (),
            )
        except CellError as error:
            raise ValueError(f"{sheet.unit} {sheet.places[error.row]}: {name!r} {error}.") from None
        except pa.ArrowException as error:
            raise ValueError(
                f"a field of {name!r} changes its type between rows ({error})."
            ) from None
    unused = [name for name in sheet.columns if name not in (*names.values(), system)]
    examples = in_memory(pa.table(table))
    return ExampleFile(examples, sheet.places, sheet.unit, unused)

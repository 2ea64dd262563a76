"""From a file to its bytes and its text, within the limits on size."""

import gzip
import zlib
from pathlib import Path

import chardet

MAX_FILE_BYTES = 2**31  # Unpacked. A file is read into memory.
MAX_CELL_CHARACTERS = 2**24
MAX_DEPTH = 32


def read_bytes(path: Path) -> bytes:
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path.absolute()}.")
    is_packed, pieces, size = path.suffix.lower() == ".gz", [], path.stat().st_size
    if not is_packed:
        require_size(size)
        return path.read_bytes()
    try:
        with gzip.open(path) as file:
            while piece := file.read(2**24):
                pieces.append(piece)
                require_size(file.tell())
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"it is not a whole gzip file ({error}). Copy it again.") from None
    return b"".join(pieces)


def require_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise ValueError(
            f"it holds over {MAX_FILE_BYTES // 2**20:,} MB. Split it, or stream it with "
            "`datasets.load_dataset`."
        )


def detect_encoding(data: bytes) -> str:
    modern = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(
        data, encoding_era=modern, max_bytes=max(1, len(data)), prefer_superset=True
    )
    if found["encoding"] is None:
        raise ValueError("it does not look like text. If it is, name its `encoding`.")
    return found["encoding"]


def decode(data: bytes, encoding: str | None) -> str:
    """The text, with each kind of line ending as a newline."""
    encoding = encoding or detect_encoding(data)
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except LookupError:
        raise ValueError(f"there is no `encoding` called {encoding!r}.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"line {line}: not {encoding}. Save the file as UTF-8, or name its `encoding`."
        ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text

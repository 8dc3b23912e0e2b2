"""A path to text, and the text to the reader of its format."""

import bz2
import gzip
import lzma
import zlib
from pathlib import Path
from typing import Any

from online_convex.readers.libsvm import is_libsvm, read_libsvm
from online_convex.readers.options import DataOptions
from online_convex.readers.source import Source
from theory.errors import InputError

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def read_file(path: str, labelled: bool, options: DataOptions, notes: list[str]) -> Source:
    text = _read_text(path)
    if is_libsvm(text):
        if not labelled:
            raise InputError(f"{path} is a LIBSVM file, and a portfolio needs a table of prices")
        return read_libsvm(text, path, options)
    from online_convex.readers.tables import read_table

    return read_table(text, path, labelled, options, notes)


def _read_text(path: str) -> str:
    opener = _OPENERS.get(Path(path).suffix.lower(), open)
    try:
        with opener(Path(path).expanduser(), "rt", encoding="utf-8-sig") as file:
            text: str = file.read()
        if "\0" in text:
            raise UnicodeError
    except UnicodeError:
        raise InputError(
            f"{path} is not UTF-8 text. Save it as CSV in UTF-8; "
            "the name of a compressed file must end in .gz, .bz2 or .xz"
        ) from None
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(
            f"cannot read {path}: {getattr(error, 'strerror', None) or error}"
        ) from None
    return text

"""Opening a file, or standard input, as lines of text or as a workbook."""

from __future__ import annotations

import codecs
import io
import os
import stat
from collections.abc import Iterator
from typing import IO, Any

from .. import checks
from ..errors import TableError

MAX_LINE = 1 << 24
MAX_UNPACKED = 1 << 31  # bytes
MAX_RATIO, ANY_RATIO = 200, 1 << 24  # Up to that many bytes, a file may be packed however tightly.

ZIP, GZIP = b"PK\x03\x04", b"\x1f\x8b"
SIGNATURES = {
    b"\xd0\xcf\x11\xe0": "an old Excel workbook (.xls), or one with a password",
    b"PAR1\x15": "a Parquet file",
    b"ARROW1": "an Arrow or Feather file",
    b"SQLite format 3": "an SQLite database",
    b"%PDF-": "a PDF document",
    b"\x89PNG": "a PNG picture",
    b"\xff\xd8\xff": "a JPEG picture",
    b"\x89HDF": "an HDF5 file",
    b"\x93NUMPY": "a NumPy array",
    b"\x80\x04": "a Python pickle",
    b"\x80\x05": "a Python pickle",
    b"BZh91AY": "a bzip2 archive",
    b"\xfd7zXZ": "an xz archive",
    b"\x28\xb5\x2f\xfd": "a Zstandard archive",
    b"7z\xbc\xaf": "a 7-Zip archive",
    b"<stata_dta>": "a Stata file",
    b"$FL2@": "an SPSS file",
}


def check_encoding(encoding: str) -> None:
    try:
        codecs.decode(b"", encoding).encode()
    except (LookupError, TypeError, AttributeError):
        raise ValueError(f"{checks.show(encoding)} is not a known text encoding") from None


def is_regular(file: IO[bytes]) -> bool:
    return stat.S_ISREG(os.fstat(file.fileno()).st_mode)


def unreadable(source: str, what: str) -> TableError:
    return TableError(f"{source}: this is {what}; save the table as CSV or .xlsx")


def check_unpacked(source: str, unpacked: int, packed: int) -> None:
    if unpacked > min(MAX_UNPACKED, max(MAX_RATIO * packed, ANY_RATIO)):
        raise TableError(
            f"{source}: it unpacks to more than the limit, which is {MAX_UNPACKED >> 30} GiB and "
            f"{MAX_RATIO} times its size; if it is a real table, give it as plain CSV"
        )


class _Counted(io.RawIOBase):
    """A stream that reports how much of it has been read."""

    def __init__(self, stream: Any, report: Any = None) -> None:
        self.stream, self.report, self.count = stream, report, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size: int = self.stream.readinto1(buffer)
        self.count += size
        if self.report:
            self.report(self.count)
        return size


def text_lines(file: io.BufferedReader[Any], source: str, encoding: str) -> Iterator[str]:
    start = file.peek(16)
    for signature, what in SIGNATURES.items():
        if start.startswith(signature):
            raise unreadable(source, what)
    if not start.startswith(GZIP):
        yield from _decoded(file, source, encoding)
        return
    import gzip
    import zlib

    packed = _Counted(file)
    unpacked = _Counted(gzip.open(packed), lambda n: check_unpacked(source, n, packed.count))  # noqa: SIM115
    try:
        yield from _decoded(io.BufferedReader(unpacked), source, encoding)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise TableError(f"{source}: the gzip file is damaged or cut off ({error})") from None


def _decoded(stream: IO[bytes], source: str, encoding: str) -> Iterator[str]:
    file, count = io.TextIOWrapper(stream, encoding, newline=""), 0
    problem = f"not {encoding} text; save it as CSV in UTF-8, or name its --encoding"
    try:
        while line := file.readline(MAX_LINE + 1):
            count += 1
            if len(line) > MAX_LINE:
                raise TableError(f"{source}, row {count}: longer than {MAX_LINE:,} characters")
            if "\0" in line:
                raise TableError(f"{source}, row {count}: binary, or {problem}")
            yield line.lstrip("\ufeff") if count == 1 else line
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):  # It was decoding a block of lines ahead.
            count += error.object[: error.start].count(b"\n")
        raise TableError(f"{source}, row {count + 1}: binary, or {problem}") from None

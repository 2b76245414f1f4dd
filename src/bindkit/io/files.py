"""Reading any file as blocks of lines, and writing any file atomically."""

import os
import re
import secrets
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, cast
from urllib.parse import quote

from isal import isal_zlib
from xopen import xopen

from bindkit.errors import BindkitError, input_error

FilePath = str | os.PathLike[str]
NumberedLines = Iterator[tuple[int, str]]

BLOCK_BYTES = 1 << 22
MAX_LINE_BYTES = 1 << 26


def read_blocks(path: FilePath) -> Iterator[bytes]:
    """A text file (`-` is standard input), decompressed, in blocks that end on a line end.

    Only a line of FASTA sequence may span blocks, since whole chromosomes come unwrapped.
    """
    chunks = _read_chunks(path)
    first = next(chunks, b"").removeprefix(b"\xef\xbb\xbf")
    if b"\0" in first:
        raise input_error(path, "this is not a plain text file; save it as UTF-8 text, such as TSV or CSV")
    is_fasta, has_text, rest = first.lstrip().startswith(b">"), False, b""
    for chunk in chain([first], chunks):
        text = rest + chunk
        has_text = has_text or bool(text.strip())
        # A final CR waits, in case its LF is in the next chunk.
        end = max(text.rfind(b"\n"), text.rfind(b"\r", 0, -1)) + 1
        if not end and is_fasta and not text.lstrip().startswith(b">"):
            end = len(text) - 1
        if len(text) - end > MAX_LINE_BYTES:
            raise input_error(path, f"a line is over {MAX_LINE_BYTES >> 20} MiB; give long sequences as FASTA")
        block, rest = text[:end], text[end:]
        if block and has_text:
            yield block
    if not has_text:
        raise input_error(path, "the file is empty")
    if rest:
        yield rest


def _read_chunks(path: FilePath) -> Iterator[bytes]:
    try:
        with _open_raw(path) as raw, xopen(raw, "rb", threads=0) as stream:
            while chunk := stream.read(BLOCK_BYTES):
                yield chunk
    except (EOFError, OSError, zlib.error, isal_zlib.error) as error:  # type: ignore[misc]
        cause = getattr(error, "strerror", None) or f"the file is truncated or damaged ({error}); get it again"
        raise input_error(path, cause) from error


def _open_raw(path: FilePath) -> IO[bytes]:
    # By descriptor, or xopen would take the file's name for its format.
    return os.fdopen(os.dup(sys.stdin.fileno()) if path == "-" else os.open(path, os.O_RDONLY), "rb")


def first_bytes(path: FilePath) -> bytes:
    """Enough to recognise a binary format. Nothing is taken from a pipe."""
    if not Path(path).is_file():
        return b""
    with Path(path).open("rb") as stream:
        return stream.read(16)


def number_lines(blocks: Iterable[bytes], source: object) -> NumberedLines:
    """The lines that are not blank, numbered from 1."""
    number = 0
    for block in blocks:
        for number, line in enumerate(block.splitlines(), number + 1):  # noqa: B020
            if line.strip():
                try:
                    yield number, line.decode()
                except UnicodeDecodeError:
                    raise input_error(source, "this is not UTF-8 text; save the file as UTF-8", number) from None


def read_lines(path: FilePath) -> NumberedLines:
    return number_lines(read_blocks(path), path)


def check_output(path: FilePath | None, *inputs: object) -> None:
    """Refuse, before any work is done, an output that cannot be written or that would replace an input."""
    if path is None or path == "-":
        return
    target = Path(path)
    if target.is_dir():
        raise BindkitError(f"{path} is a folder; name a file to write")
    if not target.parent.is_dir():
        raise BindkitError(f"cannot write {path}: the folder {target.parent} does not exist")
    for source in inputs if target.is_file() else ():
        if isinstance(source, str | os.PathLike) and os.path.exists(source) and target.samefile(source):  # noqa: PTH110
            raise BindkitError(f"{path} is also an input; choose another name for the output")


@contextmanager
def atomic_path(path: FilePath) -> Iterator[Path]:
    """A scratch path that becomes `path` only if the block finishes."""
    check_output(path)
    if Path(path).exists() and not Path(path).is_file():  # A pipe or device cannot be replaced.
        yield Path(path)
        return
    target = Path(path).resolve()
    scratch = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.partial")
    try:
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def open_output(path: FilePath | None, *, blocked: bool = False) -> Iterator[IO[bytes]]:
    """An atomic binary stream, compressed if the name ends in `.gz`: as bgzip if `blocked`, which is slower.

    `None` and `-` are standard output.
    """
    if path is None or path in ("-", "/dev/stdout"):
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    with atomic_path(path) as scratch, scratch.open("wb") as stream:
        if not str(path).lower().endswith(".gz"):
            yield stream
        elif blocked:
            from pysam import BGZFile

            with BGZFile(os.fspath(scratch), "wb", None) as compressed:
                yield cast(IO[bytes], compressed)
        else:
            with xopen(stream, "wb", format="gz", threads=0) as compressed:
                yield compressed


def extension(path: FilePath | None) -> str:
    """In lower case, with no dot and no `.gz`."""
    return Path(str(path or "").lower().removesuffix(".gz")).suffix[1:]


def file_name(name: str) -> str:
    """Any text as one harmless path component. Different names stay different."""
    return re.sub(r"^\.", "%2E", quote(name, safe=""))


def output_folder(path: FilePath) -> Path:
    if Path(path).exists() and not Path(path).is_dir():
        raise BindkitError(f"{path} is a file; name a folder to write into")
    Path(path).mkdir(parents=True, exist_ok=True)
    return Path(path)

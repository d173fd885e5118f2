"""Outputs that are written whole or not at all."""

import os
import shutil
import stat
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from mlcli.errors import InputError, MlcliError

Writer = Callable[[BinaryIO], object]

_drafts: set[Path] = set()


def same_file(first: str, second: str) -> bool:
    try:
        return Path(first).samefile(second)
    except (OSError, ValueError):
        return os.path.normcase(os.path.realpath(first)) == os.path.normcase(os.path.realpath(second))


def check_writable(path: str, option: str) -> None:
    """Fail now, not after the training, if `path` cannot be written."""
    try:
        target = Path(path).resolve()
        if target.is_dir() or path.endswith(("/", os.sep)):
            raise InputError(f"{option} {path} is a folder. Give a file name.")
        if not target.parent.is_dir():
            raise InputError(f"{option} {path}: the folder {target.parent} does not exist. Create it first.")
        if target.exists() and not os.access(target, os.W_OK):
            raise InputError(f"{option} {path} is read-only. Choose another name.")
        if not _is_device(Path(path)):
            with _draft(target) as draft:
                draft.touch()
    except OSError as error:
        raise InputError(f"Cannot write {option} {path}: {error.strerror}. Choose another place.") from error


def write_files(writers: Mapping[str, Writer]) -> None:
    """Write every file beside its place, and move them in only when all are complete."""
    if not writers:
        return
    (path, write), *others = writers.items()
    try:
        if _is_device(Path(path)):
            write_files(dict(others))
            with Path(path).open("wb") as stream:
                write(stream)
            return
        target = Path(path).resolve()
        with _draft(target) as draft:
            with draft.open("xb") as stream:
                write(stream)
                stream.flush()
                os.fsync(stream.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            write_files(dict(others))
            draft.replace(target)
    except OSError as error:
        raise MlcliError(
            f"Cannot write {path}: {error.strerror or error}. An earlier file of that name is unchanged."
        ) from error


def discard_drafts() -> None:
    """Remove unfinished files, for a process that exits without unwinding its threads."""
    for draft in _drafts.copy():
        with suppress(OSError):
            draft.unlink()


def _is_device(path: Path) -> bool:
    """A pipe or device such as /dev/stdout, which must be written to and never replaced."""
    return path.exists() and not stat.S_ISREG(path.stat().st_mode)


@contextmanager
def _draft(target: Path) -> Iterator[Path]:
    draft = target.with_name(f".mlcli-{os.urandom(6).hex()}.part")
    _drafts.add(draft)
    try:
        yield draft
    finally:
        _drafts.discard(draft)
        with suppress(OSError):
            draft.unlink()

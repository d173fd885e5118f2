"""Outputs that are written whole or not at all."""

import os
import shutil
import stat
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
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
        if _is_device(Path(path)):
            return
        if target.exists():
            target.open("r+b").close()  # fails if it is read-only, or open in Excel
            if _is_standard_stream(target):
                raise InputError(
                    f"{option} {path} is also this command's input or output. Choose another name."
                )
        with _draft(target) as draft:
            draft.touch()
    except OSError as error:
        raise InputError(f"Cannot write {option} {path}: {error.strerror}. Choose another place.") from error


def write_files(writers: Mapping[str, Writer]) -> None:
    """Write every file beside its place, and move them in only when all are complete."""
    finished: dict[str, Path] = {}
    with ExitStack() as drafts:
        for path, write in writers.items():
            with _explaining(path):
                if _is_device(Path(path)):
                    with Path(path).open("wb") as stream:
                        write(stream)
                    continue
                finished[path] = drafts.enter_context(_draft(Path(path).resolve()))
                with finished[path].open("xb") as stream:
                    write(stream)
                    stream.flush()
                    os.fsync(stream.fileno())
        for path, draft in finished.items():
            with _explaining(path):
                if Path(path).exists():
                    shutil.copymode(path, draft)
                draft.replace(Path(path).resolve())


def discard_drafts() -> None:
    """Remove unfinished files, for a process that exits without unwinding its threads."""
    for draft in _drafts.copy():
        with suppress(OSError):
            draft.unlink()


@contextmanager
def _explaining(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MlcliError(
            f"Cannot write {path}: {error.strerror or error}. An earlier file of that name is unchanged."
        ) from error


def _is_standard_stream(path: Path) -> bool:
    for descriptor in range(3):
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return True
    return False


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

"""The `mlcli` process: how it starts and how it ends."""

import gc
import os
import sys
import threading
import warnings
from contextlib import suppress
from typing import Any, NoReturn

from mlcli.files import discard_drafts

_UNCOLLECTED_SECONDS = 3


def main() -> NoReturn:
    _pause_collecting()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # mlcli runs its own threads
    warnings.filterwarnings("ignore", "The number of unique classes")  # the target has been checked
    streams: tuple[Any, ...] = (sys.stdout, sys.stderr)
    for stream in streams:
        stream.reconfigure(errors="backslashreplace")
    status = 0
    try:
        from mlcli.cli.app import make_app

        make_app(sys.argv[1] if len(sys.argv) > 1 else None)(prog_name="mlcli")
    except SystemExit as stop:
        status = stop.code if isinstance(stop.code, int) else 1
    except KeyboardInterrupt:
        status = 130
    discard_drafts()
    for stream in streams:
        with suppress(OSError, ValueError):
            stream.flush()
    # Tearing the libraries down takes long, and after Ctrl-C a thread may still be in compiled code.
    os._exit(status)


def _pause_collecting() -> None:
    """Importing the numeric libraries is most of a small job, and collecting meanwhile adds a fifth to it."""

    def resume() -> None:
        gc.freeze()
        gc.enable()

    gc.disable()
    timer = threading.Timer(_UNCOLLECTED_SECONDS, resume)
    timer.daemon = True
    timer.start()


if __name__ == "__main__":
    main()

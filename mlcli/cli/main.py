"""The `mlcli` program."""

import gc
import os
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, NoReturn

import typer

import mlcli
from mlcli.cli import batch, predict, runs, training
from mlcli.files import discard_drafts

_UNCOLLECTED_SECONDS = 3
_PANELS: dict[str, tuple[Callable[..., None], ...]] = {
    "Train and test": (training.svc, training.tune_c, training.kernel, training.knn, training.compare),
    "Before and after": (training.inspect, predict.predict, batch.run),
}


def make_app(wanted: str | None = None) -> typer.Typer:
    """The whole program, or only the command `wanted`: Typer builds every option of all that it is given."""
    app = typer.Typer(
        callback=root,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    commands = {
        each.__name__.replace("_", "-"): (each, panel) for panel, group in _PANELS.items() for each in group
    }
    is_known = wanted in (*commands, "runs")
    for name, (command, panel) in commands.items():
        if name == wanted or not is_known:
            app.command(name, rich_help_panel=panel)(command)
    if wanted == "runs" or not is_known:
        app.add_typer(runs.app, name="runs", rich_help_panel="Before and after")
    return app


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"mlcli {mlcli.__version__}")
        raise typer.Exit


def root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """From the table you have to an honest kNN or SVM result.

    \b
    Examples:
      mlcli svc diabetes.csv
      mlcli tune-c --C 0.3
      mlcli compare sales.xlsx --target churned --save best.mlcli
      mlcli predict best.mlcli new.xlsx -o scored.csv
    """


def _resume_collecting() -> None:
    gc.freeze()
    gc.enable()


def main() -> NoReturn:
    # Importing the numeric libraries is most of a small job, and collecting meanwhile adds a fifth to it.
    gc.disable()
    resumption = threading.Timer(_UNCOLLECTED_SECONDS, _resume_collecting)
    resumption.daemon = True
    resumption.start()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # mlcli runs its own threads
    warnings.filterwarnings("ignore", "The number of unique classes")  # the target has been checked
    streams: tuple[Any, ...] = (sys.stdout, sys.stderr)
    for stream in streams:
        stream.reconfigure(errors="backslashreplace")
    status = 0
    try:
        make_app(next(iter(sys.argv[1:]), None))(prog_name="mlcli")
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

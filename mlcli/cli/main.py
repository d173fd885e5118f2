"""The `mlcli` program."""

import gc
import os
import sys
import warnings
from contextlib import suppress
from typing import Annotated, Any, NoReturn

import typer

import mlcli
from mlcli.cli import batch, predict, runs, training
from mlcli.files import discard_drafts

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (training.svc, training.tune_c, training.kernel, training.knn, training.compare):
    app.command(rich_help_panel="Train and test")(command)
for tool in (training.inspect, predict.predict, batch.run):
    app.command(rich_help_panel="Before and after")(tool)
app.add_typer(runs.app, name="runs", rich_help_panel="Before and after")


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"mlcli {mlcli.__version__}")
        raise typer.Exit


@app.callback()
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


def main() -> NoReturn:
    # Importing the numeric libraries is most of a small job. Rare collections save a fifth of that time.
    gc.set_threshold(200_000, 50, 50)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # mlcli runs its own threads
    warnings.filterwarnings("ignore", "The number of unique classes")  # the target has been checked
    streams: tuple[Any, ...] = (sys.stdout, sys.stderr)
    for stream in streams:
        stream.reconfigure(errors="backslashreplace")
    status = 0
    try:
        app(prog_name="mlcli")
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

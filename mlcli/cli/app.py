"""The commands, put together as one Typer application."""

from collections.abc import Callable
from typing import Annotated

import typer

import mlcli
from mlcli.cli import batch, predict, runs, training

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

"""What every command shares: progress, notes and errors on standard error, results on standard output."""

import errno
import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout, suppress
from typing import TYPE_CHECKING, Any, TypeVar

import typer

from mlcli import progress
from mlcli.errors import MlcliError
from mlcli.files import is_closed_pipe
from mlcli.messages import Note, count
from mlcli.parallel import interruptible

if TYPE_CHECKING:
    from mlcli.report.console import Terminal

Out = TypeVar("Out")

_QUIET_SECONDS = 1


@contextmanager
def reporting_errors() -> Iterator[None]:
    """One clear line and an exit status for each way a command can end."""
    try:
        yield
        sys.stdout.flush()
    except MlcliError as error:
        say("Error", str(error), "bold red")
        raise typer.Exit(error.exit_status) from None
    except MemoryError:
        say("Error", "Out of memory. Use fewer rows or columns.", "bold red")
        raise typer.Exit(1) from None
    except OSError as error:
        raise typer.Exit(report_os_error(error)) from None
    except KeyboardInterrupt:
        say("Stopped", "Interrupted.")
        raise typer.Exit(130) from None


def report_os_error(error: OSError) -> int:
    """Explain a failure outside `work`, where only standard output has no file name. Returns the status."""
    if is_closed_pipe(error):
        return 0
    if error.filename:
        say("Error", _describe(error), "bold red")
    else:
        reason = "it is closed" if error.errno == errno.EBADF else error.strerror or error
        say("Error", f"Cannot write to standard output: {reason}. Send it somewhere else.", "bold red")
    return 1


@contextmanager
def printed_page(stream: Any = None) -> Iterator["Terminal"]:
    from mlcli.report.console import Terminal  # Rich is not needed for --json

    page = Terminal(stream or sys.stdout)
    yield page
    with suppress(OSError) if stream is sys.stderr else nullcontext():
        page.print()


def print_json(document: object) -> None:
    print(json.dumps(document, allow_nan=False))


def say(kind: str, text: str, style: str = "yellow") -> None:
    from mlcli.report.wording import printable

    with suppress(OSError):  # a message that nobody can read must not cost the result
        if not sys.stderr.isatty():
            print(f"{kind}: {printable(text)}", file=sys.stderr)
            return
        from rich.console import Console
        from rich.text import Text

        Console(stderr=True).print(Text.assemble((f"{kind}: ", style), printable(text)))


def say_notes(notes: Iterable[Note], prefix: str = "") -> None:
    for note in notes:
        if note["code"] != "resumed":  # that was said when it happened
            say("Note", prefix + note["text"])


def work(job: Callable[[], Out]) -> Out:
    """Run a job while this thread shows its progress and listens for Ctrl-C."""
    # A print in a user's kernel must not end up among the results.
    with progress.watching() as watch, redirect_stdout(sys.stderr):
        display = _Display(watch)
        try:
            return interruptible(job, display.update)
        except OSError as error:  # the job prints nothing, so this is never a reader that has stopped
            raise MlcliError(_describe(error)) from error
        except KeyboardInterrupt:
            display.close()
            _say_scored(watch)
            raise
        finally:
            display.close()


def _describe(error: OSError) -> str:
    place = f"Cannot use {error.filename}" if error.filename else "The system reported an error"
    return f"{place}: {error.strerror or error}."


def _say_scored(watch: progress.Watch) -> None:
    for candidate, scores in watch.scored.copy().items():
        say(
            "Finished so far",
            f"{sum(scores) / len(scores):.4f} over {count(len(scores), 'fold')}  {candidate}",
        )


class _Display:
    """Shows each notice once and, on a terminal, a bar for work that has gone on for a second."""

    def __init__(self, watch: progress.Watch) -> None:
        self.watch, self.started, self.said = watch, time.monotonic(), set[str]()
        self.bar: Any = None
        self.stage: progress.Stage | None = None
        self.fraction = 0.0

    def update(self) -> None:
        while self.watch.notices:
            if (text := self.watch.notices.popleft()) not in self.said:
                self.said.add(text)
                self.close()
                say("Note", text)
        if sys.stderr.isatty() and time.monotonic() - self.started > _QUIET_SECONDS:
            with suppress(OSError):  # the terminal has gone, and the job may still save its result
                self._draw(min(self.watch.stages.copy(), key=lambda stage: stage.is_aside, default=None))

    def close(self) -> None:
        if self.bar:
            with suppress(OSError):
                self.bar.stop()
            self.bar = None

    def _draw(self, stage: progress.Stage | None) -> None:
        if self.bar is None:
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

            columns = (
                TextColumn("{task.description}"),
                BarColumn(),
                TaskProgressColumn(),
                TextColumn("{task.fields[left]}"),
            )
            self.bar = Progress(
                *columns,
                console=Console(stderr=True),
                transient=True,
                auto_refresh=False,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self.bar.add_task("", total=None, left="")
            self.bar.start()
        reached = stage.fraction if stage else 0
        self.fraction, self.stage = max(reached, self.fraction if stage is self.stage else 0), stage
        task, left = self.bar.tasks[0], ""
        task.total = 1 if self.fraction else None  # a bar that pulses, until there is something to measure
        if stage and self.fraction > 0.02:
            seconds = (time.monotonic() - stage.started) * (1 - self.fraction) / self.fraction
            left = f"about {seconds:.0f} s left" if seconds < 100 else f"about {seconds / 60:.0f} min left"
        self.bar.update(
            task.id,
            description=stage.label if stage else "Working",
            completed=self.fraction,
            left=left,
            refresh=True,
        )

"""A search in the terminal: bars for one setting, a shaded grid for two, a ranking for a comparison."""

from collections.abc import Sequence

from rich.text import Text

from mlcli.experiment.result import CandidateScore, Contender, Search
from mlcli.messages import count, describe_params
from mlcli.report import wording
from mlcli.report.console import Terminal, plain
from mlcli.tasks.names import direction, score_title

_BAR_CELLS = 24
_SHADES = (17, 18, 24, 30, 36, 42)  # of the 256 terminal colours: dark blue to bright green


def add_search(terminal: Terminal, search: Search) -> None:
    candidates = search.candidates
    if not candidates:
        return
    terminal.heading(f"Search  mean {score_title(search.score)} over {wording.search_rows(search)}")
    axes, grid = wording.varying([each.params for each in candidates]), wording.as_grid(candidates)
    heights = dict(zip(map(id, candidates), _heights(candidates, direction(search.score))))

    def is_best(candidate: CandidateScore) -> bool:
        return candidate.params == search.best

    def bar_row(candidate: CandidateScore) -> list[str | Text]:
        length = 0 if candidate.error else 1 + round((_BAR_CELLS - 1) * heights[id(candidate)])
        bar = ("━" if terminal.is_unicode else "#") * length + " best" * is_best(candidate)
        style = "bold green" if is_best(candidate) else "cyan"
        return [
            wording.only(candidate.params, axes),
            _mean(candidate),
            _spread(candidate),
            plain(bar, style),
        ]

    def shaded(candidate: CandidateScore) -> Text:
        shade = round((len(_SHADES) - 1) * heights[id(candidate)] ** 3)
        style = f"{'black' if shade > 3 else 'white'} on color({_SHADES[shade]})"
        mark = "*" if is_best(candidate) else " "
        return plain(f" {_mean(candidate)}{mark}", "red" if candidate.error else style)

    if search.ranking:
        _add_ranking(terminal, search, search.ranking)
    elif grid and 16 + 10 * len(grid[0]) <= terminal.width:
        (down, rows), (across, columns) = axes.items()
        header = [f"{down} \\ {across}", *(f"{wording.setting(value)} " for value in columns)]
        cells = [[plain(wording.setting(value)), *map(shaded, row)] for value, row in zip(rows, grid)]
        terminal.add(terminal.table(header, cells, ">"), plain(f"* best: {wording.only(search.best, axes)}"))
    else:
        terminal.add(terminal.table(["candidate", "mean", "sd", ""], map(bar_row, candidates), "<>><"))


def _add_ranking(terminal: Terminal, search: Search, ranking: Sequence[Contender]) -> None:
    rows = []
    for place, each in enumerate(ranking, 1):
        settings = describe_params({**each.params, "kernel": None}, brief=True)
        spread = "" if each.folds in (0, 1) else _spread(each)
        if search.has_dropped(each):
            settings += f"; dropped after {count(each.folds, 'fold') if each.folds else 'a sample'}"
        cells = (str(place), each.name, _mean(each), spread, f"{each.seconds:.2f}", settings)
        rows.append(
            [plain(cell, "dim" if not each.params else "bold green" if place == 1 else "") for cell in cells]
        )
    terminal.add(terminal.table(["", "model", "mean", "sd", "seconds", "best settings"], rows, "><>>><"))
    if search.dropped:
        n_tried = len(search.candidates) + len(search.dropped)
        dropped = f"To save time, {len(search.dropped)} weak ones did not get every fold."
        terminal.add(plain(f"{n_tried} settings were tried. {dropped}", "dim"))


def _heights(candidates: Sequence[CandidateScore], sign: int) -> list[float]:
    """Each mean on a scale up to the best. It starts a deviation below the worst, so noise looks small."""
    scored = [(sign * each.mean, each.std or 0) for each in candidates if each.mean is not None]
    low = min(mean - deviation for mean, deviation in scored)
    span = max(mean for mean, _ in scored) - low
    return [0 if each.mean is None else (sign * each.mean - low) / span if span else 1 for each in candidates]


def _mean(candidate: CandidateScore) -> str:
    if candidate.mean is None:
        return "failed"
    return f"{candidate.mean:.4f}" if 0.01 <= abs(candidate.mean) < 100 else wording.number(candidate.mean)


def _spread(candidate: CandidateScore) -> str:
    return "" if candidate.std is None else wording.number(candidate.std)

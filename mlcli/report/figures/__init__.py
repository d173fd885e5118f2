"""The plots of a result, as images with their titles and captions."""

from collections.abc import Iterator

from matplotlib.figure import Figure

from mlcli import progress
from mlcli.experiment.plots.boundaries import Boundaries
from mlcli.experiment.result import Result
from mlcli.messages import count, describe_params
from mlcli.report import score_wording
from mlcli.report.document import Picture
from mlcli.report.figures.boundaries import draw_boundaries
from mlcli.report.figures.charts import draw_graph, draw_grid
from mlcli.report.figures.rankings import draw_importance, draw_search
from mlcli.report.figures.style import as_png, as_svg, styled
from mlcli.report.wording import search_rows
from mlcli.tasks.charts import Chart, Graph, Grid
from mlcli.tasks.names import score_title

_WIDE_INCHES = 7
# A section of the report, and a plot's name, title, caption and figure.
Drawn = tuple[str, str, str, str, Figure]


def draw_pictures(result: Result, with_png: bool) -> list[Picture]:
    with progress.stage("Drawing the plots", total=0), styled():
        return [
            Picture(
                section,
                name,
                title,
                caption,
                is_wide=figure.get_figwidth() > _WIDE_INCHES,
                svg=as_svg(figure),
                png=as_png(figure) if with_png else b"",
            )
            for section, name, title, caption, figure in draw_figures(result)
        ]


def draw_figures(result: Result) -> Iterator[Drawn]:
    assert result.plots is not None
    for chart in result.plots.of_tests:
        yield "tests", chart.name, chart.title, chart.caption, _draw(chart)
    if (search := result.search) and any(each.mean is not None for each in search.candidates):
        caption = (
            f"The mean {score_title(search.score)} over {search_rows(search)}. "
            f"Selected: {describe_params(search.best)}."
        )
        if search.dropped:
            caption += f" {count(len(search.dropped), 'other candidate')} fell behind early."
        yield "model", "search", "Search", caption, draw_search(search)
    if result.importance and (shown := score_wording.shown_importance(result.importance)):
        caption = score_wording.importance_sentence(result.importance)
        caption += "" if all(each.is_clear for each in shown) else " A pale bar could be chance."
        figure = draw_importance(shown, result.model.score)
        yield "model", "importance", "Permutation importance", caption, figure
    for chart in result.plots.of_model:
        yield "model", chart.name, chart.title, chart.caption, _draw(chart)


def _draw(chart: Chart) -> Figure:
    if isinstance(chart, Boundaries):
        return draw_boundaries(chart)
    if isinstance(chart, Graph):
        return draw_graph(chart)
    assert isinstance(chart, Grid)
    return draw_grid(chart)

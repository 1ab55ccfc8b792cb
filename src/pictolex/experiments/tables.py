"""Results as rows of cells, and those as plain text or LaTeX."""

import re
from collections.abc import Iterable, Mapping
from statistics import fmean

from pictolex.experiments.results import Result, Results

Cells = list[list[str]]  # the header first


def _share(value: float) -> str:
    return f"{100 * value:.1f}"


def _figure(name: str, value: float) -> str:
    return f"{value:.3f}" if name == "mrr" else _share(value)


def method_cells(results: Iterable[Result]) -> Cells:
    rows = []
    for result in results:
        row = {"method": result.name} | {name.upper(): _figure(name, x) for name, x in result.figures.items()}
        row["95% interval of P@1"] = " to ".join(_share(end) for end in result.interval)
        row["McNemar p"] = "baseline" if result.p is None else f"{result.p:.2g}"
        row["coverage"] = _share(result.coverage)
        if result.without_shared_pictures is not None:
            row["P@1, no shared pictures"] = _share(result.without_shared_pictures)
        rows.append(row)
    return [list(rows[0]), *(list(row.values()) for row in rows)]


def mean_figures(pairs: Mapping[str, Results]) -> dict[str, dict[str, float]]:
    """Each figure's mean over the language pairs, for the methods that ran on all of them."""
    first, *_ = everything = [results.methods for results in pairs.values()]
    return {
        method: {name: fmean(methods[method].figures[name] for methods in everything) for name in result.figures}
        for method, result in first.items()
        if all(method in methods for methods in everything)
    }


def mean_cells(pairs: Mapping[str, Results], means: Mapping[str, Mapping[str, float]]) -> Cells:
    """The `means`, as in the 2015 paper's table 2; then each pair's P@1."""
    rows = [["method", *map(str.upper, means["auto"]), *pairs]]
    for method, figures in means.items():
        by_pair = [_share(results.methods[method].figures["p@1"]) for results in pairs.values()]
        rows.append([method, *(_figure(name, mean) for name, mean in figures.items()), *by_pair])
    return rows


def as_text(cells: Cells) -> str:
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)]) for row in cells
    )


def as_latex(cells: Cells) -> str:
    """A `tabular` that needs no package."""
    named = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}

    def escaped(cell: str) -> str:
        return re.sub(r"[\\~^&%$#_{}]", lambda match: named.get(match[0], "\\" + match[0]), cell)

    header, *rows = (" & ".join(map(escaped, row)) + r" \\" for row in cells)
    start = rf"\begin{{tabular}}{{l{'r' * (len(cells[0]) - 1)}}}"
    return "\n".join([start, r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}", ""])

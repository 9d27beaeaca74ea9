"""The reports' plots, each small enough to read on a phone."""

from base64 import b64encode
from io import BytesIO
from statistics import fmean

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from detector.evaluation import node_classes, spam
from detector.evaluation.classifiers import RBF
from detector.evaluation.contest import DEFAULT

_BLUE, _ORANGE, _GREEN, _PINK, _SKY, _RED, _GREY = [
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#d55e00",
    "#8a919a",
]
"""Okabe and Ito's colours, which the colour-blind can tell apart."""
_LINES = [
    *(("#111418", "-"), (_GREEN, "-"), (_PINK, "-")),
    *((_BLUE, "-"), (_SKY, "--"), (_BLUE, ":")),
    *((_RED, "-"), (_ORANGE, "--"), (_ORANGE, ":")),
    *((_GREY, "--"), (_GREY, "-.")),
]
"""For the models in their order. Those of one family look alike."""
_FEWEST_IN_STEP = 10


def svg(figure: Figure) -> bytes:
    with rc_context({"svg.hashsalt": "enwalk"}), BytesIO() as file:  # the same figures give the same bytes
        figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None}, dpi=200)
        return file.getvalue()


def address(figure: Figure) -> str:
    return f"data:image/svg+xml;base64,{b64encode(svg(figure)).decode()}"


def auprc(study: spam.SpamStudy) -> Figure:
    figure, axes = _plot("AUPRC (dots are seeds; the line is guessing)", "")
    for place, (name, model) in enumerate(study.models.items()):
        spread = model.ranking["auprc"]
        axes.barh(name, spread.mean, 0.7, color=_BLUE if name == DEFAULT else "#b9cfe0")
        axes.plot(spread.seeds, [place] * len(spread.seeds), ".", color="#111418", markersize=3, clip_on=False)
    axes.axvline(study.test_spammers / study.test_accounts, color=_GREY, linewidth=1)
    axes.set(xlim=(0, 1), ylim=(len(study.models) - 0.4, -0.6))
    axes.grid(False, axis="y")
    return figure


def cdf(study: spam.SpamStudy) -> Figure:
    figure, axes = _shares("top of the ranking", "spammers found")
    for (name, model), (colour, dashes) in zip(study.models.items(), _LINES, strict=False):
        axes.plot(spam.PERCENTILES, model.cdf, dashes, color=colour, label=name, linewidth=1.5, clip_on=False)
    return _with_legend(figure)


def reliability(study: spam.SpamStudy) -> Figure:
    figure, axes = _shares("probability given", "spammers among those accounts")
    for (name, model), (colour, dashes) in zip(study.models.items(), _LINES, strict=False):
        if model.reliability:
            accounts, expected, found = np.array(model.reliability)
            kept = accounts >= _FEWEST_IN_STEP
            given, share = expected[kept] / accounts[kept], found[kept] / accounts[kept]
            axes.plot(given, share, f".{dashes}", color=colour, label=name, linewidth=1.2, clip_on=False)
    return _with_legend(figure)


def followers(study: spam.SpamStudy) -> Figure:
    figure, axes = _plot("following", "followers")
    for kind, colour in zip(study.kinds, (_RED, _BLUE), strict=False):
        axes.scatter(
            kind.following, kind.followers, 12, colour, alpha=0.5, linewidths=0, label=kind.name, rasterized=True
        )
    top = 1.5 * max(count for kind in study.kinds[:2] for count in (10, *kind.followers, *kind.following))
    axes.plot([0, top], [0, top], color=_GREY, linewidth=1, label="y = x")
    for scale, axis in ((axes.set_xscale, axes.xaxis), (axes.set_yscale, axes.yaxis)):
        scale("symlog", linthresh=1, linscale=0.3)  # logarithmic, with a place for 0
        axis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.set(xlim=(-0.3, top), ylim=(-0.3, top))
    return _with_legend(figure)


def influence(study: node_classes.ClassifierStudy, parameter: str) -> Figure:
    figure, axes = _plot(parameter, "F1 of the RBF SVC")
    cells = [cell for cell in study.cells if cell.classifier == RBF]
    values = sorted({getattr(cell, parameter) for cell in cells})
    for mean, colour in (("micro", _BLUE), ("macro", _ORANGE)):
        scores = [[getattr(c.test, f"{mean}_f1") for c in cells if getattr(c, parameter) == value] for value in values]
        axes.plot(values, list(map(fmean, scores)), "o-", color=colour, label=f"{mean}-F1")
        axes.fill_between(values, list(map(min, scores)), list(map(max, scores)), color=colour, alpha=0.15, linewidth=0)
    axes.set_xticks(values, [f"{value:g}" for value in values])
    return _with_legend(figure)


def _plot(x: str, y: str) -> tuple[Figure, Axes]:
    figure = Figure((4.6, 4.2), layout="constrained")
    axes = figure.add_subplot(xlabel=x, ylabel=y, axisbelow=True)
    axes.grid(color="#e6e9ed")
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _shares(x: str, y: str) -> tuple[Figure, Axes]:
    figure, axes = _plot(x, y)
    figure.set_figheight(4.8)
    axes.plot([0, 1], [0, 1], color="#c5cad1", linewidth=1)
    axes.set(xlim=(0, 1), ylim=(0, 1))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return figure, axes


def _with_legend(figure: Figure) -> Figure:
    figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=8.5, columnspacing=1, handlelength=1.9)
    return figure

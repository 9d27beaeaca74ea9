"""Draws the reports' plots, each small enough to read on a phone."""

from base64 import b64encode
from io import BytesIO
from statistics import fmean

import numpy as np
from matplotlib import color_sequences, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from detector.evaluation import node_classes, protocols, spam
from detector.evaluation.classifiers import RBF
from detector.evaluation.spam_models import DEFAULT

# People with colour blindness can tell Okabe and Ito's colours apart.
_, _ORANGE, _SKY, _GREEN, _, _BLUE, _RED, _PINK = color_sequences["okabe_ito"]
_BLACK, _GREY = "#111418", "#8a919a"
# These style the spam study's models, in their order. Models of one family look alike.
_COLOURS = (_BLACK, _GREEN, _PINK, _BLUE, _SKY, _BLUE, _RED, _ORANGE, _ORANGE, _GREY, _GREY)
_DASHES = ("-", "-", "-", "-", "--", ":", "-", "--", ":", "--", "-.")
_MIN_PER_BIN = 10


def svg(figure: Figure) -> bytes:
    """Return a figure as an SVG file's bytes."""
    with rc_context({"svg.hashsalt": "enwalk"}), BytesIO() as file:  # A fixed salt gives the same bytes every time.
        figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None}, dpi=200)
        return file.getvalue()


def data_url(figure: Figure) -> str:
    """Return a figure as a data URL, for a page that needs no other file."""
    return f"data:image/svg+xml;base64,{b64encode(svg(figure)).decode()}"


def auprc(study: spam.SpamStudy) -> Figure:
    """Plot each model's mean AUPRC as a bar, with a dot for each seed."""
    figure, axes = _new_plot("AUPRC (dots are seeds; the line is guessing)", "")
    for row, (name, model) in enumerate(study.models.items()):
        spread = model.ranking["auprc"]
        axes.barh(name, spread.mean, 0.7, color=_BLUE if name == DEFAULT else "#b9cfe0")
        axes.plot(spread.seeds, [row] * len(spread.seeds), ".", color=_BLACK, markersize=3, clip_on=False)
    axes.axvline(study.test_spammers / study.test_accounts, color=_GREY, linewidth=1)
    axes.set(xlim=(0, 1), ylim=(len(study.models) - 0.4, -0.6))
    axes.grid(False, axis="y")
    return figure


def cdf(study: spam.SpamStudy) -> Figure:
    """Plot the share of the spammers that each model finds against the share of its ranking that is read."""
    figure, axes = _new_percent_plot("top of the ranking", "spammers found")
    for (name, model), colour, dashes in zip(study.models.items(), _COLOURS, _DASHES, strict=False):
        axes.plot(protocols.PERCENTILES, model.cdf, dashes, color=colour, label=name, linewidth=1.5, clip_on=False)
    return _with_legend(figure)


def reliability(study: spam.SpamStudy) -> Figure:
    """Plot the share of spammers against the probability that each model gave."""
    figure, axes = _new_percent_plot("probability given", "spammers among those accounts")
    for (name, model), colour, dashes in zip(study.models.items(), _COLOURS, _DASHES, strict=False):
        if model.reliability:
            accounts, expected, found = np.array(model.reliability)
            shown = accounts >= _MIN_PER_BIN
            predicted, share = expected[shown] / accounts[shown], found[shown] / accounts[shown]
            axes.plot(predicted, share, f".{dashes}", color=colour, label=name, linewidth=1.2, clip_on=False)
    return _with_legend(figure)


def followers(study: spam.SpamStudy) -> Figure:
    """Plot followers against following for the two kinds of spammer."""
    figure, axes = _new_plot("following", "followers")
    for kind, colour in zip(study.kinds, (_RED, _BLUE), strict=False):
        axes.scatter(
            kind.following, kind.followers, 12, color=colour, alpha=0.5, lw=0, label=kind.name, rasterized=True
        )
    top = 1.5 * max(count for kind in study.kinds[:2] for count in (10, *kind.followers, *kind.following))
    axes.plot([0, top], [0, top], color=_GREY, linewidth=1, label="y = x")
    for scale, axis in ((axes.set_xscale, axes.xaxis), (axes.set_yscale, axes.yaxis)):
        scale("symlog", linthresh=1, linscale=0.3)  # This scale is logarithmic, but has a place for 0.
        axis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.set(xlim=(-0.3, top), ylim=(-0.3, top))
    return _with_legend(figure)


def f1_by_parameter(study: node_classes.ClassifierStudy, parameter: str) -> Figure:
    """Plot the RBF SVC's F1 against "p" or "q", with its mean and range over the other."""
    figure, axes = _new_plot(parameter, "F1 of the RBF SVC")
    cells = [cell for cell in study.cells if cell.classifier == RBF]
    values = sorted({getattr(cell, parameter) for cell in cells})
    for mean, colour in (("micro", _BLUE), ("macro", _ORANGE)):
        scores = [[getattr(c.test, f"{mean}_f1") for c in cells if getattr(c, parameter) == value] for value in values]
        axes.plot(values, list(map(fmean, scores)), "o-", color=colour, label=f"{mean}-F1")
        axes.fill_between(values, list(map(min, scores)), list(map(max, scores)), color=colour, alpha=0.15, linewidth=0)
    axes.set_xticks(values, [f"{value:g}" for value in values])
    return _with_legend(figure)


def _new_plot(x: str, y: str) -> tuple[Figure, Axes]:
    """Return an empty plot with these axis labels."""
    figure = Figure((4.6, 4.2), layout="constrained")
    axes = figure.add_subplot(xlabel=x, ylabel=y, axisbelow=True)
    axes.grid(color="#e6e9ed")
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _new_percent_plot(x: str, y: str) -> tuple[Figure, Axes]:
    """Return an empty plot whose axes both run from 0% to 100%, with the diagonal drawn."""
    figure, axes = _new_plot(x, y)
    figure.set_figheight(4.8)
    axes.plot([0, 1], [0, 1], color="#c5cad1", linewidth=1)
    axes.set(xlim=(0, 1), ylim=(0, 1))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return figure, axes


def _with_legend(figure: Figure) -> Figure:
    figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=8.5, columnspacing=1, handlelength=1.9)
    return figure

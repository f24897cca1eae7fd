"""Plots, drawn without pyplot so that they need no display and leave its state alone."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib import colormaps
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from levan.arrays import Floats
from levan.errors import InputError
from levan.files.outputs import open_output

MOST_NAMED = 20  # as many as have colours of their own


class Curve(NamedTuple):
    """Precision against recall, with one `point` of recall and precision to mark."""

    name: str
    recall: Floats
    precision: Floats
    point: tuple[float, float]


def plot_format(path: str | os.PathLike[str]) -> str:
    """The file type that `path` asks for."""
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in FigureCanvasBase.get_supported_filetypes():
        raise InputError(f"cannot write a plot to {os.fspath(path)}: end its name in .png, .svg or .pdf")
    return suffix


def precision_recall_plot(
    curves: Sequence[Curve], title: str, path: str | os.PathLike[str] | None = None, overwrite: bool = False
) -> Image.Image:
    """A picture of the curves, which is also saved if there is a `path`."""
    figure = Figure(figsize=(7.5, 5), dpi=130, layout="constrained")
    axes = figure.subplots()
    axes.set_prop_cycle(color=[colormaps["tab20"](index) for index in (*range(0, 20, 2), *range(1, 20, 2))])
    lines = [axes.plot(curve.recall, curve.precision, linewidth=1.5)[0] for curve in curves]
    for curve, line in zip(curves, lines, strict=True):
        axes.plot(*curve.point, "o", color=line.get_color(), markeredgecolor="white", markersize=7, clip_on=False)
    axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.02), title=title)
    axes.grid(alpha=0.3)
    names = [curve.name for curve in curves[:MOST_NAMED]]
    legend = figure.legend(lines[:MOST_NAMED], names, loc="outside right upper", frameon=False, fontsize="small")
    for text in legend.get_texts():
        text.set_parse_math(False)
    if path is not None:
        form = plot_format(path)
        with open_output(path, "plot", overwrite=overwrite) as file:
            figure.savefig(file, format=form)
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()  # type: ignore[no-untyped-call]
    return Image.frombytes("RGBA", size, pixels).convert("RGB")

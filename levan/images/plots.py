"""Plots, drawn without pyplot so that they need no display and leave its state alone."""

import os
from collections.abc import Mapping
from pathlib import Path

from matplotlib import colormaps
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from levan.arrays import Floats
from levan.errors import InputError
from levan.files.outputs import open_output


def plot_format(path: str | os.PathLike[str]) -> str:
    """The file type that `path` asks for."""
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in FigureCanvasBase.get_supported_filetypes():
        raise InputError(f"cannot write a plot to {os.fspath(path)}: end its name in .png, .svg or .pdf")
    return suffix


def save_precision_recall(
    curves: Mapping[str, tuple[Floats, Floats]], title: str, path: str | os.PathLike[str], overwrite: bool = False
) -> None:
    """Plots each named pair of recall and precision."""
    figure = Figure(figsize=(7.5, 5), dpi=130, layout="constrained")
    axes = figure.subplots()
    axes.set_prop_cycle(color=[colormaps["tab20"](index) for index in (*range(0, 20, 2), *range(1, 20, 2))])
    lines = [axes.plot(recall, precision, linewidth=1.5)[0] for recall, precision in curves.values()]
    axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.02), title=title)
    axes.grid(alpha=0.3)
    legend = figure.legend(lines, list(curves), loc="outside right upper", frameon=False, fontsize="small")
    for text in legend.get_texts():
        text.set_parse_math(False)
    with open_output(path, "plot", overwrite=overwrite) as file:
        figure.savefig(file, format=plot_format(path))

"""Plots mAP against time for the 20 VOC classes: `python benchmarks/accuracy_and_time.py docs/accuracy-and-time.svg`.

The points are in accuracy_and_time.csv, and docs/figures.md says how each was measured. One with no mAP is a line.
"""

import csv
import sys
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

COLOURS = {"HOG": "tab:blue", "deep": "tab:orange", "peer": "dimgrey"}
TICKS = [10, 30, 100, 300, 1000, 3000, 10000, 30000]


def main(out):
    with Path(__file__).with_suffix(".csv").open() as file:
        rows = list(csv.DictReader(file))
    figure = Figure((7, 4), layout="constrained")
    axes = figure.subplots()
    for row in rows:
        colour, milliseconds = COLOURS[row["kind"]], float(row["milliseconds"])
        if row["mAP"]:
            point = milliseconds, float(row["mAP"])
            axes.plot(*point, "o", color=colour)
            axes.annotate(row["detector"], point, (0, 7), textcoords="offset points", ha="center", color=colour)
        else:
            axes.axvline(milliseconds, color=colour, linestyle=":")
            axes.annotate(f"{row['detector']}, mAP not measured", (milliseconds * 1.06, 3), color=colour)
    axes.set(xscale="log", xlim=(5, 100_000), ylim=(0, 85), xlabel="Milliseconds on one core, 500x375", ylabel="mAP")
    axes.set_xticks(TICKS, [f"{tick:,}" for tick in TICKS])
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "levan"}):
        figure.savefig(out, metadata={"Date": None})


if __name__ == "__main__":
    main(sys.argv[1])

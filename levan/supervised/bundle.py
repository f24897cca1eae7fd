"""Retrains what ships in the package: `python -m levan.supervised.bundle VOC2007 [CLASS ...]`."""

import argparse
import logging
import time
from dataclasses import replace
from pathlib import Path

from levan.datasets.reading import count_labels, read_dataset
from levan.dpm.detection import cascade_statistics
from levan.dpm.detection.detector import Detector, load
from levan.dpm.files.storage import BUNDLED
from levan.features import whitening
from levan.runs.progress import show_progress
from levan.supervised.training import train

logger = logging.getLogger("levan.supervised.bundle")

CREDIT = "PASCAL VOC2007 trainval (Everingham, Van Gool, Williams, Winn and Zisserman)"


def main() -> None:
    parser = argparse.ArgumentParser(description="Retrain the bundled detectors on VOC2007 trainval.")
    parser.add_argument("dataset", type=Path, help="the VOC2007 folder")
    parser.add_argument("classes", nargs="*", help="all 20 by default")
    parser.add_argument("--statistics", action="store_true", help="also measure the statistics that ship again")
    parser.add_argument("--out", type=Path, default=BUNDLED, help="where to save the detectors")
    parser.add_argument("--jobs", type=int, help="threads")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")

    photos = [sample.image for sample in read_dataset(arguments.dataset, "train")]
    if arguments.statistics:
        whitening.write_statistics(photos[:1000], whitening.STATISTICS)
    samples = read_dataset(arguments.dataset, "trainval")
    with show_progress():
        for label in arguments.classes or sorted(count_labels(samples)):
            started = time.process_time()
            (model,) = train(samples, label=label, n_jobs=arguments.jobs).models
            model = replace(model, provenance={**model.provenance, "data set": CREDIT})
            Detector([model]).save(arguments.out / f"{label}.levan")
            logger.info("%s took %.0f s of processor time", label, time.process_time() - started)
    if arguments.statistics:
        cascade_statistics.write_statistics(load("voc").components, photos[::40])


if __name__ == "__main__":
    main()

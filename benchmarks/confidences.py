"""How true confidences are, and what context gains: `python benchmarks/confidences.py MODEL TEST_SET [--fast]`.

The calibration error is the mean gap between confidence and the share of right detections, over ten bins of confidence
weighted by their counts, at the default thresholds.
"""

import sys

import numpy as np

import levan
from levan.datasets.precision import match_boxes
from levan.dpm.detection.context import Rescorer
from levan.dpm.detection.options import Options


def judge(results, samples, thresholds):
    """The confidence of each detection above its label's threshold, and whether it is right."""
    pairs = []
    for found, sample in zip(results, samples, strict=True):
        for label in set(found.labels):
            shown, truth = found[(found.labels == label) & (found.scores > thresholds[label])], sample.only(label)
            right, counted = match_boxes(shown.boxes, truth.boxes, truth.difficult)
            pairs += zip(shown.confidences[counted], right[counted], strict=True)
    return np.array(pairs).T


def report(name, results, samples, thresholds):
    confidences, right = judge(results, samples, thresholds)
    bins = np.minimum((10 * confidences).astype(int), 9)
    error = np.abs(np.bincount(bins, confidences - right)).sum() / len(bins)
    ap = levan.evaluate(results, samples).ap
    print(f"{name}: mAP {100 * ap:.1f}; calibration error {100 * error:.1f} in {len(bins)} detections")
    for own in (bins == index for index in np.unique(bins)):
        print(f"  {own.sum():5} at {confidences[own].mean():.0%}: {right[own].mean():.0%} right")


def main(model, test_set, *flags):
    detector, samples = levan.load(model), levan.read_dataset(test_set, purpose="evaluate")
    thresholds = {each.label: each.threshold for each in detector.models}
    plain = list(detector.detect_many([sample.image for sample in samples], threshold=-1.1, fast="--fast" in flags))
    report("plain", plain, samples, thresholds)
    if all(each.context for each in detector.models):
        rescorer = Rescorer(detector.models)  # on the same scan, as context=True would
        report("context", [rescorer.rescore(found, Options(threshold=-1.1)) for found in plain], samples, thresholds)


if __name__ == "__main__":
    main(*sys.argv[1:])

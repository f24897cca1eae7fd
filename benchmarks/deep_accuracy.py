"""Deep detectors from few photos.

python benchmarks/deep_accuracy.py ten VOC2007 TEST_SET
python benchmarks/deep_accuracy.py sets FOLDER [NAME ...]

`ten` trains each VOC class on the first ten photos of the train split that show it and the first 500 that do not. In
`sets`, each folder is a data set with a train and a test split.
"""

import sys
import time
from pathlib import Path

import levan
from levan.datasets.reading import count_labels


def ten(training_set, test_set):
    samples, models = levan.read_dataset(training_set, "train"), []
    for label in sorted(count_labels(samples)):
        own = [sample.only(label) for sample in samples]
        shown = [sample for sample in own if not sample.difficult.all()][:10]
        background = [sample.image for sample in own if not len(sample.boxes)][:500]
        models += levan.train(shown, label=label, background=background, features="deep").models
    print(levan.evaluate(levan.Detector(models, cached=True), test_set, split="test"))


def sets(folder, *names):
    for name in names or sorted(path.name for path in Path(folder).iterdir()):
        wall, processor = time.perf_counter(), time.process_time()
        models = levan.train(Path(folder) / name, split="train", features="deep").models
        wall, processor = time.perf_counter() - wall, time.process_time() - processor
        print(f"{name}, at {models[0].features.side} px: {wall:.0f} s, and {processor:.0f} s of processor time")
        print(levan.evaluate(levan.Detector(models, cached=True), Path(folder) / name, split="test"), flush=True)


if __name__ == "__main__":
    {"ten": ten, "sets": sets}[sys.argv[1]](*sys.argv[2:])

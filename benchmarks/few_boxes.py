"""Trains on 30 boxed photos of cars and nothing else: `python benchmarks/few_boxes.py VOC2007 TEST_SET [SEED ...]`."""

import sys
import time

import numpy as np

import levan


def main(training_set, test_set, *seeds):
    cars = [own for sample in levan.read_dataset(training_set, "trainval") if len((own := sample.only("car")).boxes)]
    for seed in seeds or [0]:
        chosen = [cars[index] for index in np.random.default_rng(int(seed)).permutation(len(cars))[:30]]
        wall, processor = time.perf_counter(), time.process_time()
        detector = levan.train([one.image for one in chosen], [one.boxes for one in chosen], label="car")
        wall, processor = time.perf_counter() - wall, time.process_time() - processor
        ap = levan.evaluate(detector, test_set, split="test").ap
        print(f"seed {seed}: {wall:.0f} s by the clock, {processor:.0f} s of processor time, AP {100 * ap:.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])

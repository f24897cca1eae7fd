"""The paper's experiments: accuracy on class folders, and mean average precision on VOC (section 4.2)."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from levan.arrays import Bools, Ints
from levan.codebook.folders import flattened, read_folders, read_split
from levan.codebook.multiple_kernels import check_count
from levan.datasets.reading import read_dataset
from levan.datasets.samples import label_key
from levan.errors import InputError

PAPER_TRAINING_IMAGES = 100


@dataclass(frozen=True, eq=False)
class Experiment:
    """Images, and rounds that each train on some of them and test on others.

    Attributes
    ----------
    targets : (n_images, n_classes), +1, -1, or 0 where the class is only there as a difficult object
    rounds : for each, whether each image is trained on, and whether it is tested on
    """

    images: Sequence[Path]
    classes: Sequence[str]
    targets: Ints
    rounds: Sequence[tuple[Bools, Bools]]
    is_multilabel: bool = False

    def __post_init__(self) -> None:
        check_count(len(self.images))
        if len(self.classes) < 2 and not self.is_multilabel:
            raise InputError(f"two or more class folders are needed, got only {self.classes[0]}")
        if len(set(map(Path.resolve, self.images))) < len(self.images) and len(self.rounds) == 1:
            train, test = ({self.images[i].resolve() for i in np.flatnonzero(part).tolist()} for part in self.rounds[0])
            if both := train & test:
                raise InputError(f"{len(both)} images are both trained and tested on, such as {min(both)}")


def random_splits(
    folders: Sequence[Path], n_train: int | None, n_test: int | None, n_rounds: int, seed: int
) -> Experiment:
    """`n_train` images of each class to train on, by default half but at most 100, and the rest to test on."""
    groups: dict[str, list[Path]] = {}
    for folder in folders:
        for name, group in read_folders(folder).items():
            groups.setdefault(name, []).extend(group)
    random = np.random.default_rng(seed)
    counts = {name: n_train or min(PAPER_TRAINING_IMAGES, max(1, len(group) // 2)) for name, group in groups.items()}
    for name, group in groups.items():
        if len(group) <= counts[name]:
            raise InputError(
                f"{name} has {len(group)} images, which leaves none to test on after {counts[name]} to train on"
            )
    rounds = []
    for _ in range(n_rounds):
        places = np.concatenate([random.permutation(len(group)) - counts[name] for name, group in groups.items()])
        rounds.append((places < 0, (places >= 0) & (places < (n_test or len(places)))))
    return _of_classes(*flattened(groups), rounds)


def given_folders(train: Path, test: Path) -> Experiment:
    """Class folders to train on, and others of the same names to test on."""
    (images, labels), (more, their_labels) = flattened(read_folders(train)), flattened(read_folders(test))
    spellings = {label_key(label): label for label in labels}
    names = {label: label if label in labels else spellings.get(label_key(label), label) for label in set(their_labels)}
    is_train = np.arange(len(images) + len(more)) < len(images)
    return _of_classes(images + more, labels + [names[label] for label in their_labels], [(is_train, ~is_train)])


def given_lists(folder: Path, train: Path, test: Path) -> Experiment:
    """Lists of the images in class folders to train and to test on, as MIT Indoor has."""
    images, labels = flattened(read_folders(folder))
    first, second = read_split(train, images), read_split(test, images)
    is_train = np.arange(len(first) + len(second)) < len(first)
    return _of_classes(
        [images[i] for i in first + second], [labels[i] for i in first + second], [(is_train, ~is_train)]
    )


def annotated(train: Path, test: Path, train_split: str | None, test_split: str | None) -> Experiment:
    """VOC's classification task: whether each class of the boxes is in the image."""
    first = read_dataset(train, train_split, purpose="train")
    samples = first + read_dataset(test, test_split, purpose="evaluate")
    names = {label_key(label): label for sample in first for label in sample.labels}
    columns = {key: column for column, key in enumerate(sorted(names))}
    targets = np.full((len(samples), len(columns)), -1)
    for row, sample in zip(targets, samples, strict=True):
        for key, is_difficult in zip(map(label_key, sample.labels), sample.difficult, strict=True):
            if key in columns:
                row[columns[key]] = max(row[columns[key]], int(not is_difficult))
    is_train = np.arange(len(samples)) < len(first)
    if not (targets[~is_train] > 0).any():
        raise InputError("the test images have none of the training images' classes")
    images = [Path(str(sample.image)) for sample in samples]
    return Experiment(images, [names[key] for key in columns], targets, [(is_train, ~is_train)], is_multilabel=True)


def _of_classes(images: list[Path], labels: list[str], rounds: list[tuple[Bools, Bools]]) -> Experiment:
    classes, indices = np.unique(labels, return_inverse=True)
    if unseen := set(indices) - set(indices[rounds[0][0]]):
        raise InputError(f"the class {classes[min(unseen)]} has no images to train on")
    return Experiment(images, classes.tolist(), np.where(indices[:, None] == np.arange(len(classes)), 1, -1), rounds)

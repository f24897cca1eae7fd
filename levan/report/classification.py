"""The report of a classifier's evaluation: its accuracy, a confusion matrix and the misclassified photos."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image

from levan.codebook.evaluation import ClassificationResult, Mistake
from levan.codebook.gallery import WordExamples
from levan.errors import InputError
from levan.images.loading import load_image
from levan.report.concepts import word_card
from levan.report.pages import picture_address, render

MOST_MISTAKES, MOST_LABELS, THUMBNAIL_SIDE = 120, 40, 240


def write_report(
    path: Path, title: str, result: ClassificationResult, words: Iterable[WordExamples], overwrite: bool = False
) -> None:
    """Of many labels, the matrix shows those that are confused most."""
    off_diagonal = result.confusion - np.diag(result.confusion.diagonal())
    shown = np.sort(np.argsort(-(off_diagonal.sum(axis=0) + off_diagonal.sum(axis=1)), kind="stable")[:MOST_LABELS])
    shares = result.confusion / result.confusion.sum(axis=1, keepdims=True).clip(1)
    rows = [
        (result.labels[row], [(result.confusion[row, column], shares[row, column]) for column in shown])
        for row in shown
    ]
    render(
        "classification.html",
        path,
        overwrite=overwrite,
        title=title,
        result=result,
        rows=rows,
        mistakes=list(islice(_with_pictures(result.mistakes), MOST_MISTAKES)),
        cards=list(map(word_card, words)),
        notice="",
    )


def _with_pictures(mistakes: Iterable[Mistake]) -> Iterable[tuple[Mistake, str]]:
    for mistake in mistakes:
        with suppress(InputError):  # the file has gone since
            yield mistake, picture_address(Image.fromarray(load_image(mistake.image, THUMBNAIL_SIDE)))

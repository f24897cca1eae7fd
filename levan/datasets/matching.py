"""Gives each image its annotations, from the files of any format that speak of it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from difflib import get_close_matches
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from levan.datasets.classes import ClassLists
from levan.datasets.entries import Entry
from levan.datasets.finding import folder_of, name_key
from levan.datasets.folder import Folder
from levan.datasets.recognition import YOLO
from levan.datasets.samples import label_key
from levan.datasets.sources import Source, find_sources, parsers
from levan.errors import InputError
from levan.runs.progress import track


class Claim(NamedTuple):
    """An entry, and how well it fits the image that its name led to."""

    source: Source
    entry: Entry
    evidence: tuple[int, ...] = ()


class Matching:
    """The entries of the files that were added, by image.

    Attributes
    ----------
    claims
        Each image's entries, all in one format. `settle` fills it, and the next two.
    lost
        Entries whose image is missing.
    outranked
        Entries whose image takes its annotations from another file.
    """

    def __init__(self, folder: Folder, formats: Sequence[str]) -> None:
        """Of `formats` that annotate equally many images, the earlier is preferred."""
        self._folder, self._formats = folder, formats
        self._found: dict[Path, list[Claim]] = defaultdict(list)
        self._not_found: list[Claim] = []
        self._beaten: list[Claim] = []  # by a file that lies nearer to the image
        self._has_looked_around = False
        self.claims: dict[Path, list[Claim]] = {}
        self.lost: list[Claim] = []
        self.outranked: list[Claim] = []

    @property
    def annotated(self) -> set[Path]:
        return {image for image, claims in self._found.items() if any(claim.entry.is_annotated for claim in claims)}

    def add(self, sources: Sequence[Source]) -> None:
        for source in track(sources, "Reading annotations"):
            for entry in source.entries():
                self._place(source, entry)
        is_kept_apart = not self._folder.images or (self._folder.is_file and not self._found)
        if self._not_found and is_kept_apart and not self._has_looked_around:
            self._has_looked_around = True
            self._folder.include_neighbours()
            waiting, self._not_found = self._not_found, []
            for claim in waiting:
                self._place(claim.source, claim.entry)

    def settle(self, preferred: str | None = None) -> None:
        """Chooses among each image's entries. The format that annotates the most images leads, unless one is named."""
        counts = Counter(form for claims in self._found.values() for form in {claim.source.format for claim in claims})
        ranking = sorted(counts, key=lambda form: (form != preferred, -counts[form], self._formats.index(form)))
        self.claims, self.lost, self.outranked, self._beaten = {}, list(self._not_found), [], []
        for image, claims in self._found.items():
            if len(claims) > 1:
                by_format = [self._rightful(image, [c for c in claims if c.source.format == form]) for form in ranking]
                by_format = list(filter(None, by_format))
                # An object that any file shows must not become background.
                claims = next((each for each in by_format if any(c.entry.shapes for c in each)), by_format[0])
                self.outranked += [claim for each in by_format if each is not claims for claim in each]
            self.claims[image] = claims
        self._drop_rival_folders()
        self._drop_strays()

    def _drop_strays(self) -> None:
        """YOLO's text says nothing of its image. Where most of a folder's lie in place, the others' images are lost."""
        index, balance = self._folder.index, Counter[Path]()
        texts = {
            image: claims[0].source.path for image, claims in self.claims.items() if claims[0].source.format == YOLO
        }
        strays = {image for image, path in texts.items() if index.distance(path, image)}
        for image, path in texts.items() if strays else ():
            balance[folder_of(path)] += -1 if image in strays else 1
        for image in (image for image in texts if image in strays and balance[folder_of(texts[image])] >= 0):
            self.lost += self.claims.pop(image)

    def _drop_rival_folders(self) -> None:
        """Sets aside a folder, such as a backup, most of whose files lost to files of their own format elsewhere."""
        beaten = Counter(folder_of(claim.source.path) for claim in self._beaten)
        if not beaten:
            return
        used = Counter(folder_of(claim.source.path) for claims in self.claims.values() for claim in claims)
        rivals = {home for home, count in beaten.items() if count > used[home]}
        for image, claims in list(self.claims.items()):
            if claims[0].source.is_per_image and all(folder_of(claim.source.path) in rivals for claim in claims):
                self.outranked += self.claims.pop(image)

    def _place(self, source: Source, entry: Entry) -> None:
        for rank, name in enumerate(entry.names):
            match = self._folder.index.find(name, source.path, entry.split)
            # One file may make a split of another's folder, but a folder of label files goes with its own split's.
            if match and (match.split_agrees or not source.is_per_image):
                self._found[match.image].append(Claim(source, entry, (-rank, *match.evidence)))
                return
        self._not_found.append(Claim(source, entry))

    def _rightful(self, image: Path, claims: list[Claim]) -> list[Claim]:
        """Those of one format's claims that fit the image best. The others were meant for one that is missing."""

        def fit(claim: Claim) -> tuple[int, ...]:
            distance = self._folder.index.distance(claim.source.path, image) if claim.source.is_per_image else 0
            return *claim.evidence, -distance

        if len(claims) < 2:
            return claims
        best = max(map(fit, claims))
        kept = [claim for claim in claims if fit(claim) == best]
        for claim in (claim for claim in claims if fit(claim) != best):
            (self.outranked if claim.source.is_per_image else self.lost).append(claim)
            self._beaten += [claim] if claim.source.is_per_image and fit(claim)[-1] < best[-1] else []
        for first, second in pairwise(kept):
            if first.source.is_per_image and _contradict(first.entry, second.entry):
                raise InputError(f"{first.source.path} and {second.source.path} both describe {image}: remove one")
        return kept


def labelled_images(path: Path) -> set[Path]:
    """The images of which the folder holds people's annotations, in any format. Damaged files are passed over."""
    folder = Folder(path)
    readers = parsers(ClassLists(folder, []), actions=False)
    matching = Matching(folder, list(readers))
    for source in find_sources(folder, readers)[0]:
        if source.parser and not source.is_detected:
            with suppress(InputError):
                matching.add([source])
    return matching.annotated


def _contradict(first: Entry, second: Entry) -> bool:
    """Whether two files give other boxes for one label. Files for different labels add up."""
    labels = [{label_key(shape.label) for shape in entry.shapes} for entry in (first, second)]
    boxes = [{(label_key(shape.label), *shape.points) for shape in entry.shapes} for entry in (first, second)]
    return bool(labels[0] & labels[1]) and boxes[0] != boxes[1]


def resembling(lost: Iterable[Claim], images: Iterable[Path]) -> set[Path]:
    """The images that entries with objects may have been meant for: a name much like theirs, with the same numbers."""
    by_numbers: dict[tuple[str, ...], dict[str, Path]] = defaultdict(dict)
    for image in images:
        by_numbers[_numbers(image.stem)][name_key(image.name)] = image
    alike = set()
    for name in (name_key(claim.entry.names[0]) for claim in lost if claim.entry.shapes):
        candidates = by_numbers.get(_numbers(name), {})
        alike |= {candidates[close] for close in get_close_matches(name, candidates, n=1, cutoff=0.7)}
    return alike


def _numbers(name: str) -> tuple[str, ...]:
    return tuple(digits.lstrip("0") for digits in re.findall("[0-9]+", name))

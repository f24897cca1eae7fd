"""The images of a data set that a job uses, each with its entries. Files that concern other splits are not parsed."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from levan.datasets import recognition as known
from levan.datasets.classes import ClassLists, is_class_list
from levan.datasets.entries import Entry, warn_of
from levan.datasets.finding import folder_of, name_key
from levan.datasets.folder import Folder
from levan.datasets.matching import Claim, Matching, resembling
from levan.datasets.settings import SUFFIXES, find_settings
from levan.datasets.sources import Source, find_sources, parsers, trusted_sources
from levan.datasets.splits import Listed, Lists, Purpose, choose_splits, plain_lists, read_lists, voc_lists
from levan.errors import InputError

logger = logging.getLogger(__name__)


class Selection:
    """A data set's chosen splits.

    Attributes
    ----------
    chosen
        The names of the splits; "" holds the images that are in none.
    images
        All of their images, annotated or not.
    annotations
        The entries of each that is annotated. An image that shows nothing may have none.
    missing
        The images that they name and that do not exist.
    """

    def __init__(self, path: Path, split: str | None, purpose: Purpose | None, actions: bool) -> None:
        self.folder = folder = Folder(path)
        self._settings = find_settings(folder)
        self._class_lists = ClassLists(folder, self._settings)
        self._is_yaml = folder.is_file and folder.path.suffix.lower() in SUFFIXES
        main_lists, action_lists = voc_lists(folder, "main"), voc_lists(folder, "action")
        reads_actions = actions or bool(action_lists and not main_lists)
        readers = parsers(self._class_lists, reads_actions)
        self._all_sources, self._unknown = find_sources(folder, readers)
        self._sources = trusted_sources(folder, self._all_sources, self._unknown, purpose == "evaluate")
        if actions and not any(source.format == known.VOC for source in self._sources):
            raise InputError(f"actions come only in VOC's XML, and {folder.path} has none")
        self._lists = self._read_lists(action_lists if reads_actions else main_lists)

        self._matching = Matching(folder, list(readers))
        self._waiting = dict.fromkeys(filter(self._can_wait, self._sources))
        self._parse([source for source in self._sources if source not in self._waiting])
        names = list(self._lists or dict.fromkeys([*self._divide(), *(source.split for source in self._waiting)]))
        self._choose(choose_splits(folder, names, split, purpose))
        if not split and self.chosen == ["test"] and "val" in names and "trainval" not in names and self._is_blank():
            logger.warning("the test split of %s has no boxes, so val is used", folder.path)
            self._choose(["val"])

    @property
    def formats(self) -> list[str]:
        claims = (claim for image in self.annotations for claim in self._matching.claims.get(image, ()))
        return list(dict.fromkeys(claim.source.format for claim in claims))

    @property
    def sources(self) -> list[Source]:
        """The files that annotate the chosen images."""
        claims = (claim for image in self.annotations for claim in self._matching.claims.get(image, ()))
        return list(dict.fromkeys(claim.source for claim in claims))

    def images_of(self, split: str) -> list[Path]:
        """The images of any split, as far as they are known without parsing more files."""
        if self._lists:
            return [each.image for each in self._lists.get(split, ()) if each.image]
        is_waiting = any(source.split == split for source in self._waiting)
        return self._divide().get(split, []) + (self._housed[split] if is_waiting else [])

    def warn_of_unused(self) -> None:
        """Counts every file that has no part in the data set."""
        claims, chosen, listed = self._matching.claims, set(self.images), self._listed_images
        warn_of(self.missing, "image", "left out as missing")
        warn_of(self._doubtful, "image", "left out, as a label file that matches no image has nearly its name")
        if self._lists:
            warn_of([image for image in claims if image not in listed], "annotated image", "left out, as in no split")
        outranked = [claim.source.path for claim in self._matching.outranked]
        warn_of(outranked, "annotation", "not used, as another file describes the same image")
        if self._lists or self.folder.is_file:
            candidates = self.images + ([] if self.folder.is_file else self.folder.images)
            candidates = [image for image in dict.fromkeys(candidates) if image in chosen or image not in listed]
        else:
            unread = {source.split for source in self._waiting}
            candidates = [image for split, images in self._housed.items() if split not in unread for image in images]
        accounted = {*self.annotations, *self._doubtful, *self._background(candidates)}
        bare = [image for image in candidates if image not in accounted and (image in chosen or image not in claims)]
        warn_of(bare, "image", "left out for want of annotations")
        used = self._class_lists.used | self._list_files | {self.folder.path}
        unknown = [path for path in self._unknown if path not in used and not is_class_list(path)]
        settings = [path for path in self.folder.with_suffix(*SUFFIXES) if path not in used]
        warn_of(unknown + settings, "file", "not used, as levan finds no annotations there")

    def _read_lists(self, kit_lists: list[Path]) -> Lists:
        """The lists of the VOC kit, or those of YOLO's tools, whichever go with the most annotation files."""
        counts = [sum(source.format == form for source in self._sources) for form in (known.VOC, known.YOLO)]
        plain = plain_lists(self.folder, set(self._unknown))
        stated = {place for each in self._settings for places in each.places.values() for place in places}
        self._list_files = set(stated)
        if kit_lists and not self._is_yaml and (counts[0] >= counts[1] or not (plain or stated)):
            return read_lists(self.folder, kit_lists)
        if all(not each.is_per_image and (each.split or each.may_state_splits) for each in self._sources):
            return {}  # they divide the images themselves
        lists = read_lists(self.folder, plain, self._settings)
        if not any(each.image for members in lists.values() for each in members):
            return {}
        self._list_files |= set(plain)
        return lists

    @cached_property
    def _housed(self) -> dict[str, list[Path]]:
        """The images by the split that their folders name."""
        housed = defaultdict(list)
        for image in self.folder.images:
            housed[self.folder.split_of(folder_of(image))].append(image)
        return housed

    @cached_property
    def _listed_keys(self) -> set[str]:
        return {name_key(image.name) for image in self._listed_images}

    @property
    def _listed_images(self) -> set[Path]:
        return {each.image for members in self._lists.values() for each in members if each.image}

    def _can_wait(self, source: Source) -> bool:
        """Whether the file's name shows which split it concerns."""
        if self._lists and source.is_per_image:
            return name_key(source.path.stem) in self._listed_keys
        return bool(source.split and self._housed.get(source.split)) and not source.may_state_splits

    def _parse(self, sources: list[Source]) -> None:
        self._matching.add(sources)
        self._matching.settle(known.YOLO if self._is_yaml else None)
        for source in sources:
            self._waiting.pop(source, None)

    def _choose(self, chosen: list[str]) -> None:
        self.chosen = chosen
        images = [each.image for each in self._listed() if each.image] if self._lists else self._members_so_far()
        keys = {name_key(image.name) for image in images}
        splits = {*chosen, *(self.folder.split_of(home) for home in {folder_of(image) for image in images})}

        def is_needed(source: Source) -> bool:
            return name_key(source.path.stem) in keys if self._lists and source.is_per_image else source.split in splits

        self._parse(list(filter(is_needed, self._waiting)))
        self.images, self.missing = self._from_lists() if self._lists else self._from_entries()
        claims = self._matching.claims
        background = self._background(self.images)
        self._doubtful = sorted(resembling(self._matching.lost, background) if self._matching.lost else ())
        background -= set(self._doubtful)
        self.annotations: dict[Path, list[Entry]] = {}
        for image in self.images:
            entries = [claim.entry for claim in claims.get(image, ()) if claim.entry.is_annotated]
            if entries or image in background:
                self.annotations[image] = entries

    def _is_blank(self) -> bool:
        return not any(entry.shapes for entries in self.annotations.values() for entry in entries)

    def _divide(self) -> dict[str, list[Path]]:
        """The annotated images by the split that their entries state, or else their folders."""
        splits = defaultdict(list)
        for image, claims in self._matching.claims.items():
            stated = dict.fromkeys(claim.entry.split for claim in claims if claim.entry.split)
            for split in stated or [self.folder.split_of(folder_of(image))]:
                splits[split].append(image)
        for claim in self._matching.lost:
            if claim.entry.split or not splits:
                splits[claim.entry.split] += []
        return dict(splits)

    def _members_so_far(self) -> list[Path]:
        splits = self._divide()
        return list(dict.fromkeys(image for split in self.chosen for image in splits.get(split, ())))

    def _from_entries(self) -> tuple[list[Path], list[str]]:
        members = self._members_so_far()
        if homes := self._yolo_homes(members):  # where an image with no text file belongs to the split as well
            claims, annotated = self._matching.claims, set(members)
            unlabelled = {image for image in self.folder.images if folder_of(image) in homes and image not in claims}
            members = [image for image in self.folder.images if image in annotated or image in unlabelled]
            members += sorted(annotated.difference(members))
        lost = [claim for claim in self._matching.lost if claim.entry.split in ("", *self.chosen)]
        return members, list(map(_lost_name, lost))

    def _from_lists(self) -> tuple[list[Path], list[str]]:
        # A list of the VOC kit names XML files, and one of those may call its image something else.
        unmatched = {name_key(each.name) for members in self._lists.values() for each in members if not each.image}
        if unmatched:
            claims = ((image, claim) for image, claims in self._matching.claims.items() for claim in claims)
            by_file = {name_key(claim.source.path.stem): image for image, claim in claims if claim.evidence[0] < 0}
            for members in self._lists.values():
                members[:] = [Listed(name, image or by_file.get(name_key(name))) for name, image in members]
        listed = self._listed()
        lost = [claim for claim in self._matching.lost if name_key(claim.source.path.stem) not in unmatched]
        missing = [each.name for each in listed if each.image is None] + list(map(_lost_name, lost))
        return list(dict.fromkeys(each.image for each in listed if each.image)), missing

    def _listed(self) -> list[Listed]:
        return [each for split in self.chosen for each in self._lists[split]]

    def _yolo_homes(self, images: Iterable[Path]) -> set[Path]:
        """The folders in which most of these images that have annotations have YOLO's."""
        balance: dict[Path, int] = defaultdict(int)
        if any(source.format == known.YOLO for source in self._sources):
            for image in images:
                for claim in self._matching.claims.get(image, [])[:1]:
                    balance[folder_of(image)] += 1 if claim.source.format == known.YOLO else -1
        return {home for home, lead in balance.items() if lead >= 0}

    def _background(self, images: list[Path]) -> set[Path]:
        """The images that show nothing since they have no text file, as YOLO's tools take it.

        That holds among images that have one, and in the splits that list both. It does not hold for an image whose
        text file is a detector's output, or that has a file in a format which levan does not read.
        """
        claims = self._matching.claims
        if not (homes := self._yolo_homes(claims)):
            return set()
        lists = [[each.image for each in members] for members in self._lists.values()]
        listed = {
            image
            for members in lists
            if any(each and folder_of(each) in homes for each in members)
            for image in members
        }
        bare = {image for image in images if image not in claims and (folder_of(image) in homes or image in listed)}
        index = self.folder.index
        for source in self._all_sources:
            if source.is_detected and source.format == known.YOLO:
                match = index.find(source.path.stem, source.path, source.split)
                if match and not index.distance(source.path, match.image):
                    bare.discard(match.image)
            elif source.parser is None and (match := index.find(source.path.stem, source.path, source.split)):
                bare.discard(match.image)
        return bare


def _lost_name(claim: Claim) -> str:
    name = f"the image of {claim.source.path}" if claim.source.is_per_image else claim.entry.names[0][:200]
    return " ".join(name.split())

"""How often a detector names the right phrase, on the photos of its phrases that it did not train on.

    python benchmarks/variations.py RUN PHRASES [COUNT]

RUN is a run on deep features, and PHRASES its folder of photos. COUNT (25) of each phrase are tried, junk included.
"""

import sys
from collections import Counter
from pathlib import Path

import levan
from levan.images.listing import list_images
from levan.webly.deep.stages import NOT_NEEDED


def main(run, phrases, count="25"):
    result, outcomes = levan.read_run(run), Counter()
    detector = levan.Detector(levan.load(result.detector).models, cached=True)
    unused = {each.photo.path.resolve() for each in result.examples if each.note == NOT_NEEDED}
    used = {each.photo.path.resolve() for each in result.examples} - unused
    for folder in sorted(Path(phrases).iterdir()):
        skipped = {name for phrase in result.phrases for name, _ in phrase.skipped}  # repeats, and unreadable files
        photos = [path for path in list_images(folder) if path.resolve() not in used and path.name not in skipped]
        for best in detector.detect_many(photos[: int(count)], max_detections=1, n_jobs=1):
            name = best.phrases[0] if len(best) else None
            known = {None: "not found", result.concept: "unnamed", folder.name.replace("_", " "): "right"}
            outcomes[known.get(name, "wrong")] += 1
    print(f"of {outcomes.total()} photos:", *(f"{k} {n / outcomes.total():.1%};" for k, n in outcomes.most_common()))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Run folders with made-up results, for the tests of the web page."""

import numpy as np
from standins import draw

import levan
from levan.dpm.model import Component, Model
from levan.files.outputs import write_output
from levan.webly.run.folder import METHOD, results_text
from levan.webly.run.results import Example, Instance, PhraseResult, RunResult, Verdict
from levan.webly.sources import Photo

SIZE = 160, 120
MARKUP = "../<img src=x onerror=alert(1)>"


def save_model(path, label="horse", phrase="round horse"):
    """A detector of the stand-ins' round things."""
    windows = [levan.hog(draw("round", number, (64, 48), 0.9)[0]) for number in range(20)]
    root = np.mean(windows, axis=0) - np.mean(windows)
    component = Component(root / (root**2).sum(), phrase=phrase)
    model = Model(label, (component,), calibration=(8.0, -4.0), provenance={"method": METHOD})
    levan.Detector([model]).save(path)


def example(photos, phrase, number, component):
    """Its score falls with its number."""
    picture, box = draw(phrase, number)
    (path := photos / f"{component}-{number}.jpg").write_bytes(picture)
    instance = Instance(tuple(np.divide(box, SIZE * 2).tolist()), 1 - number / 10, max(component, -1))
    return Example(Photo(path), phrase, (instance,))


def make_run(folder, photos, phrases=("round horse", "crossed horse"), each=4, found=0.5, earlier=None):
    """A variation for each phrase, whose photos go into `photos`."""
    photos.mkdir(exist_ok=True)
    examples = [example(photos, phrase, n, index) for index, phrase in enumerate(phrases) for n in range(each)]
    mistakes = {"misses": (example(photos, "round", 9, -1),), "worst_false_alarms": (example(photos, "", 9, -2),)}
    verdict = Verdict("fair", 0.4, 20, 100, found, 0.3, 0.25, 0.7, ("Add more photos.",), **mistakes)
    save_model(model := folder / "horse.levan")
    names = [PhraseResult(phrase) for phrase in phrases]
    result = RunResult("horse", "hog", model, verdict, earlier, names, examples=examples)
    write_output(folder / "graph.json", "graph", '{"phrases": {}}')
    write_output(folder / "run.json", "run", results_text(folder, result, {}))
    return result

"""The graph that a run keeps, for asking which phrases look like one another."""

import json
import os
from pathlib import Path

from levan.errors import InputError
from levan.webly.sources import find_phrase

FILE_NAME = "graph.json"
VERSION = 1


def similar_phrases(run: str | os.PathLike[str], phrase: str) -> list[tuple[str, float]]:
    """Up to 20 phrases of a run that look most like `phrase`, best first, each with a similarity from 0 to 1."""
    path = Path(run, FILE_NAME)
    try:
        graph = json.loads(path.read_bytes())
        if graph["version"] > VERSION:
            raise InputError(f"{path} has format version {graph['version']}, which needs a newer levan")
        name = find_phrase(phrase, graph["phrases"])[0]
        entry = graph["phrases"][name]
        if not entry["similar"] and entry["fate"] != "learned":
            raise InputError(f"{name!r} is not in the graph; its outcome was: {entry['fate']}")
        return [(other, likeness) for other, likeness in entry["similar"]]
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{run} is not the folder of a run: cannot read {FILE_NAME}: {error.strerror}") from error
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged; repeat the run's command to write it again") from error

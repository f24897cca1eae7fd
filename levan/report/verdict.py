"""A verdict in plain words, for the log, the report and the web page."""

from levan.webly.run.results import Verdict


def sentences(verdict: Verdict) -> list[str]:
    """The grade, and then one sentence for each thing that was measured."""
    if verdict.grade == "unknown":
        return [f"Verdict: unknown. Only {verdict.n_photos} photos could be kept back from training to judge it on."]
    lines = [
        f"Verdict: {verdict.grade}, with a score of {100 * verdict.score:.0f} out of 100.",
        f"It finds the concept in {verdict.found:.0%} of {verdict.n_photos} photos that it did not train on, "
        f"and in {verdict.found_small:.0%} when they are shrunk into a scene.",
    ]
    if verdict.false_alarms is not None:
        count = round(verdict.false_alarms * verdict.n_background)
        plural = "" if count == 1 else "s"
        lines.append(f"It gives {count} false alarm{plural} in {verdict.n_background} background photos.")
    return [*lines, f"Its boxes are {verdict.steadiness:.0%} steady: that is their overlap before and after shrinking."]

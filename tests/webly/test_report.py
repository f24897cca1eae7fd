import numpy as np

from levan.report.run import report_page
from levan.webly.run.results import Example, Instance, PhraseResult, RunResult, SuperngramResult, Tally, Verdict
from levan.webly.sources import Photo

MARKUP = '"><img src=x onerror=alert(1)> {{ 7 * 7 }}'


def test_the_funnel_gives_the_reason_for_each_drop(finished):
    page = (finished / "report.html").read_text()
    for text in (
        "Phrases: 3 of 4 kept",
        "no common look",
        " of 75 kept",
        "broken.jpg: unreadable",
        "banner.jpg: extreme shape",
        "copy.png: near-duplicate",
    ):
        assert text in page


def test_it_opens_with_the_verdict_and_shows_more_than_the_best(finished):
    page = (finished / "report.html").read_text()
    order = [
        page.index(text) for text in ("Verdict:", 'id="misses"', 'id="false-alarms"', ">Best<", ">Random<", ">Worst<")
    ]
    assert order == sorted(order)


def test_250_components_in_a_browser(chromium, world, tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "report.html"
    names = [MARKUP, *(f"phrase {index}" for index in range(1, 250))]
    photo = world.root / "images/kite/00.jpg"
    credited, linked = Photo(photo, "javascript:alert(1)", MARKUP, "CC BY"), Photo(photo, "https://example.org/page")
    examples = [
        Example(each, name, (Instance((0.1, 0.1, 0.9, 0.9), 1.0, number),))
        for number, name in enumerate(names)
        for each in (credited, linked)
    ]
    phrases = [PhraseResult(name, thumbnails=Tally(64, {MARKUP: 1}), similar=[(MARKUP, 0.9)]) for name in names]
    verdict = Verdict("poor", advice=(MARKUP,), misses=(Example(credited, MARKUP),))
    superngrams = [SuperngramResult([name]) for name in names]
    run = RunResult(MARKUP, "hog", path, verdict, verdict, phrases, superngrams, examples, MARKUP)
    path.write_text(report_page(run, rng.normal(size=(250, 3, 4, 32))))

    page, faults = chromium.new_page(viewport={"width": 400, "height": 800}), []
    page.on("request", lambda request: request.url.startswith(("data:", path.as_uri())) or faults.append(request.url))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
    page.goto(path.as_uri())
    assert page.locator("h1").inner_text() == MARKUP
    assert page.locator("article").count() == 250
    assert page.locator("a[href^=javascript]").count() == 0
    assert page.locator("a[href^=https]").count() == 250
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.get_by_label("Filter by phrase").fill("PHRASE 249")
    assert page.locator("article:visible").count() == 1
    page.locator("article:visible").scroll_into_view_if_needed()
    page.wait_for_function("[...document.querySelectorAll('article:not([hidden]) img')].every(i => i.naturalWidth)")
    assert faults == []

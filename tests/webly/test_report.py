import numpy as np

from levan.dpm.model import Component
from levan.report.run import ComponentCard, Instance, PhraseRow, Query, SuperngramRow, write_report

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


def test_250_components_in_a_browser(chromium, world, tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "report.html"
    names = [MARKUP, *(f"phrase {index}" for index in range(1, 250))]
    photo = world.root / "images/kite/00.jpg"
    credited = Instance(photo, [0.1, 0.1, 0.9, 0.9], 1.0, MARKUP, "javascript:alert(1)", MARKUP, "CC BY")
    linked = Instance(photo, [0.1, 0.1, 0.9, 0.9], 0.5, "kite", "https://example.org/page")
    cards = [
        ComponentCard(Component(rng.normal(size=(3, 4, 32)), phrase=name), 2 * i, {name: 9}, [credited, linked])
        for i, name in enumerate(names)
    ]
    rows = [PhraseRow(name, thumbnails=Query(64, {MARKUP: 1}), similar=[(MARKUP, 0.9)]) for name in names]
    write_report(path, MARKUP, rows, [SuperngramRow([name]) for name in names], cards, MARKUP)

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

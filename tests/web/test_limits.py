"""Default runs against stand-ins that enforce each service's limits, on a simulated clock."""

import logging
import re

import pytest

from levan.web import budget
from levan.web.services import choose
from levan.webly.background import BATCH, background_pool
from levan.webly.gathering import WebSource, WordSource

pytestmark = pytest.mark.usefixtures("clock")

CALLERS = {
    "commons": ("commons", {"LEVAN_CONTACT": ""}),
    "commons with a contact": ("commons", {}),
    "openverse": ("openverse", {}),
    "openverse with a key": ("openverse", {"OPENVERSE_CLIENT_ID": "my-id", "OPENVERSE_CLIENT_SECRET": "my-secret"}),
    "searxng": ("searxng", {}),
}


def one_pixel(query, rank):
    return b"P6 1 1 255 " + bytes([rank % 256, rank * 7 % 256, rank * 31 % 256])


@pytest.fixture(params=CALLERS)
def search(request, web, monkeypatch):
    name, environment = CALLERS[request.param]
    for variable, value in environment.items():
        monkeypatch.setenv(variable, value)
    return choose(name)


@pytest.fixture
def corpus(tmp_path):
    partners = [first + second for first in "bcdfghjklmnpqrvwxz" for second in "bcdfghjklmnpqrvwxz"]
    (tmp_path / "ngrams").write_text("".join(f"{partner}_ADJ horse_NOUN,9\n" for partner in partners))
    return tmp_path / "ngrams"


def test_the_default_budget_fits_half_an_hour_and_the_quota(search):
    plan = budget.plan("default", search, BATCH)
    assert plan.gathering_seconds(search) + plan.learning_seconds() <= 1800
    assert plan.requests(search) <= search.requests_per_day


def test_no_caller_goes_over_a_rate(search, web, tmp_path):
    web.results, web.small, web.picture = 240, range(0, 240, 10), one_pixel
    assert len(WordSource([], tmp_path, search).thumbnails("horse", 160).photos) == 160
    for number in range(25):
        search.search(f"horse {number}", 1, thumbnails=True)
    assert web.rejected == []


@pytest.mark.parametrize("search", ["commons", "openverse"], indirect=True)  # the strictest limits
def test_a_default_run_draws_no_429_and_keeps_to_its_estimate(search, web, clock, corpus, tmp_path, caplog):
    web.results, web.small, web.huge, web.mature = 1000, range(3, 1000, 20), range(1, 1000, 4), range(2, 1000, 50)
    web.picture, start = one_pixel, clock.now
    with caplog.at_level(logging.INFO):
        source = WebSource("horse", tmp_path / "run", search=search, corpus=corpus)
    estimate = 60 * int(re.search(r"\((\d+) minutes to gather", caplog.text)[1])

    assert len(background_pool("horse", search=search)) > 400
    answers = [source.thumbnails(phrase, 64) for phrase in source.phrases()]
    survivors = source.phrases()[: source.max_phrases * 3 // 2]
    answers += [source.images(phrase, source.images_per_phrase) for phrase in survivors]
    assert web.rejected == [] and not any(answer.refusal or answer.failed for answer in answers)
    assert clock.now - start == pytest.approx(estimate, rel=0.25)


def test_the_stand_ins_do_refuse_a_client_that_ignores_the_limits(web, tmp_path, monkeypatch):
    monkeypatch.setattr("levan.web.wikimedia.SAFE_SHARE", 2)
    web.results, web.picture = 150, one_pixel
    WordSource([], tmp_path).images("horse", 150)
    assert "commons thumbnail" in web.rejected


def test_a_quota_that_earlier_runs_used_is_not_overdrawn(web, clock, tmp_path):
    web.huge = range(0, 70, 2)
    web.admitted["openverse thumbnail"] += [clock.now - 3600] * 990
    web.admitted["openverse search"] += [clock.now - 3600] * 194
    source = WordSource([], tmp_path, "openverse")
    assert 32 < len(source.thumbnails("bay horse", 64).photos) <= 42  # those that need no proxy, and the last few
    assert "quota" in source.thumbnails("grey horse", 64).refusal
    assert web.rejected == []


def test_a_thumbnail_that_the_proxy_failed_to_make_is_asked_for_again(web, tmp_path):
    web.huge, web.routes["/v1/images/horse/0/"] = [0], ({"detail": "timed out"}, 424)
    assert len(WordSource([], tmp_path, "openverse").images("horse", 30).photos) == 29
    del web.routes["/v1/images/horse/0/"]
    assert len(WordSource([], tmp_path, "openverse").images("horse", 30).photos) == 30


@pytest.mark.parametrize("code", ["cirrussearch-too-busy-error", "cirrussearch-backend-error"])
def test_a_passing_search_error_is_retried_after_a_pause(web, code):
    web.routes["/w/api.php"] = [{"error": {"code": code}}, (b"", 500), web.commons]
    assert len(choose("commons").search("horse", 4, thumbnails=True)) == 4
    first, second, _ = web.asked("/w/")
    assert second.time - first.time >= 5


def test_searxngs_limiter_is_named(web, tmp_path):
    web.has_limiter, source = True, WordSource([], tmp_path, "searxng")
    refusals = [source.thumbnails(phrase, 4).refusal for phrase in "abcde"]
    assert not any(refusals[:4]) and "limiter" in refusals[4] and "pass_ip" in refusals[4]

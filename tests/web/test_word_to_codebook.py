import levan


def test_from_a_word_list_to_a_codebook(web, clock, run, tmp_path):
    web.results, web.counts = 4, {"rare horse": 0}
    (tmp_path / "words.txt").write_text("round horse\nrare horse\ncrossed horse\n")
    command = "codebook", "learn", tmp_path / "words.txt", "--out", tmp_path / "run", "--images-per-word", 4, "-j", 1
    status, _, log = run(*command)
    assert status == 0, log
    assert "left out rare horse: no images were found" in log
    assert list(levan.VisualConcepts.load(tmp_path / "run/codebook.levan").words_) == ["crossed horse", "round horse"]
    assert "Wikimedia Commons" in (tmp_path / "run/report.html").read_text("utf-8")
    downloads = len(web.asked("/media/"))
    assert run(*command)[0] == 0
    assert len(web.asked("/media/")) == downloads

import re

import pytest

from levan.app.cli import main


def test_the_demo_finds_its_object(tmp_path, capsys):
    with pytest.raises(SystemExit) as stop:
        main(["demo", "--out", str(tmp_path)])
    output = capsys.readouterr().out
    assert stop.value.code == 0 and "not real photos" in output and str(tmp_path / "found") in output
    hits, pictures, false_alarms = map(int, re.search(r"in (\d+) of (\d+) new pictures, with (\d+)", output).groups())
    assert hits >= pictures - 1 and false_alarms <= 2
    assert len(list((tmp_path / "found").iterdir())) == pictures

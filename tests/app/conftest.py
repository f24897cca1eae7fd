import pytest

from levan.app.cli import main


@pytest.fixture
def run(capsys):
    """Runs a command line, checks its exit status, and gives what it printed."""

    def run(line, status=0):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        output = capsys.readouterr()
        assert stop.value.code == status, output.err
        return output

    return run

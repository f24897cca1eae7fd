import pytest

from levan.app.cli import COMMANDS, main


def run(capsys, line):
    with pytest.raises(SystemExit) as stop:
        main(line.split())
    output = capsys.readouterr()
    return stop.value.code, " ".join((output.out + output.err).replace("│", " ").split())


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("detect car a.jpg -o a.json --out b.json", "given 2 times"),
        ("codebook encode a.jpg --out a.npz --out b.npz", "given 2 times"),
        ("train a --out a.levan --mirror --no-mirror", "given 2 times"),
        (f"detect car a.jpg --min-size {10**400}", "too large"),
        (f"codebook evaluate a --rounds {10**400}", "too large"),
        ("train a --out a.levan --memory-gb nan", "not a number"),
    ],
)
def test_an_option_that_cannot_be_followed_is_refused(capsys, line, cause):
    status, text = run(capsys, line)
    assert status == 2 and cause in text


@pytest.mark.parametrize("command", ["", *COMMANDS, "codebook classify"])
def test_flags_show_no_type(capsys, command):
    status, text = run(capsys, f"{command} --help")
    assert status == 0 and "--help" in text and "<bool>" not in text

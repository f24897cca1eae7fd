import pytest

from levan.errors import InputError
from levan.files.writing import atomic_write, check_writable, safe_name, write_text


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "new" / "file"
    write_text(path, "old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert path.read_text() == "old" and list(path.parent.iterdir()) == [path]


def test_writing_goes_through_a_link(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "file")
    write_text(tmp_path / "link", "text")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "file").read_text() == "text"


def test_impossible_targets_are_known_in_advance(tmp_path):
    (tmp_path / "file").touch()
    for path in (tmp_path, tmp_path / "file" / "below"):
        with pytest.raises(InputError, match="cannot write"):
            check_writable(path)


def test_safe_names_are_distinct_single_files(tmp_path):
    assert [safe_name(text) for text in ("car", "race car", "馬", "t-shirt")] == ["car", "race_car", "馬", "t-shirt"]
    names = [safe_name(text) for text in ("c++", "c#", "../up", "a/b", "a\\b", "", ".", "NUL", "-x", "é" * 400, "\0")]
    for name in names:
        (tmp_path / name).touch(exist_ok=False)
    assert len(list(tmp_path.iterdir())) == len(names)
    assert not any(name[0] in ".-" or "\\" in name or name == "NUL" for name in names)

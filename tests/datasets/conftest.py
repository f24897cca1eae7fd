import pytest
from PIL import Image


@pytest.fixture
def write(tmp_path):
    def write(files):
        for name, content in files.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            content.save(path) if isinstance(content, Image.Image) else path.write_text(content, "utf-8")
        return tmp_path

    return write

import pytest

from tests.support.sessions import read_paths


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Write a file in the current folder, and read its objects."""
    monkeypatch.chdir(tmp_path)

    def load(content, name="app.yaml"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_paths([name], "default")

    return load

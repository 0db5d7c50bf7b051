import pytest

from nearkin import read_table


@pytest.fixture
def saved(tmp_path):
    """Write text or bytes to a file, and give its path."""

    def save(content, name="table.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return save


@pytest.fixture
def read(saved):
    return lambda content, **options: read_table(saved(content), **options)


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a short file span many blocks and batches."""
    monkeypatch.setattr("nearkin.tables.io.splitting.BLOCK_CHARACTERS", 200)
    monkeypatch.setattr("nearkin.tables.io.options.BATCH_CELLS", 60)

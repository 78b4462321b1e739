import signal

import pytest
from command import BINARY

pytest.register_assert_rewrite("repos")
pytest_plugins = ["s3_server"]


def pytest_sessionstart():
    # A script's background job starts with SIGINT ignored, and so would the programs under test.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if not BINARY.is_file():
        raise pytest.UsageError(f"no program at {BINARY}: run tools/run --version to build it")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Makes an empty folder the working directory, so that tests use plain relative names."""
    monkeypatch.chdir(tmp_path)
    return tmp_path

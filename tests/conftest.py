import pytest

pytest.register_assert_rewrite("builds", "served", "support")


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    """Each test runs in an empty folder, so it can use file names as a user would."""
    monkeypatch.chdir(tmp_path)

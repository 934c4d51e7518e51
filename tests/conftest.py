import pytest

pytest.register_assert_rewrite(
    "tests.recorded.agreement", "tests.recorded.programs", "tests.recorded.old_loads", "tests.recorded.old_records"
)


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    """The same reports on every terminal and CI runner."""
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("CKPT_DEBUG", "1")
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)

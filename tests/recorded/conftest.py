import pytest

pytest.register_assert_rewrite(
    "tests.recorded.agreement", "tests.recorded.programs", "tests.recorded.old_loads", "tests.recorded.old_records"
)

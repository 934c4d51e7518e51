"""`ckpt check`, with no flags, against real Burn running the programs that it reads."""

import pytest

from tests.conformance import program_cases
from tests.recorded import programs
from tests.recorded.fixtures import recorded


@pytest.fixture(scope="module")
def answers():
    return program_cases.answers()


@pytest.mark.parametrize("seed", range(programs.COUNT))
def test_check_judges_a_program_as_burn_runs_it(answers, seed, tmp_path):
    programs.assert_same_verdict(seed, answers[str(seed)], tmp_path)


def test_the_recorded_answers_are_burns(answers):
    assert recorded("programs") == answers

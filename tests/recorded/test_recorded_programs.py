"""`ckpt check`, with no flags, against what real Burn answered for the seeded programs."""

import pytest

from tests.recorded import programs
from tests.recorded.fixtures import recorded


@pytest.mark.parametrize("seed", range(programs.COUNT))
def test_check_judges_a_program_as_burn_ran_it(seed, tmp_path):
    programs.assert_same_verdict(seed, recorded("programs")[str(seed)], tmp_path)


def test_burn_loaded_many_of_them_and_refused_many():
    loaded = sum(answer["loaded"] for answer in recorded("programs").values())
    assert 100 < loaded < programs.COUNT - 100

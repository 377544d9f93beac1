from contextlib import closing

import pytest

from llmaz_migrate.model import kinds
from tests.crash.harness import Case, Harness, check_sample
from tests.crash.moves import SURGE


@pytest.mark.slow
@pytest.mark.parametrize("most", [1, 4])
def test_a_killed_move_or_rollback_is_finished_by_either_command(sandbox, most):
    check_sample(SURGE, sandbox, seed=1, most=most)


@pytest.mark.slow
def test_the_harness_notices_a_leftover(sandbox):
    with closing(Harness(SURGE, sandbox)) as harness:
        survey = harness.survey()
        sandbox.client.create(kinds.CONFIG_MAP.new("left-over", "lws-system"))
        with pytest.raises(AssertionError, match="left-over"):
            harness.check(Case("apply", "after", "take the lock", 1, "rollback"), survey)

import pytest

import stress


@pytest.mark.parametrize("seed", range(len(stress.STATUS_BY_ENDING)))
def test_each_ending_under_load(seed):
    problem = stress.problem_in_run(seed, with_ray=False)
    assert problem is None, problem


@pytest.mark.lab
@pytest.mark.parametrize("seed", [pytest.param(0, id="after"), pytest.param(1, id="before")])
def test_ray_may_start_before_or_after_the_jvm(seed):
    problem = stress.problem_in_run(seed, with_ray=True)
    assert problem is None, problem

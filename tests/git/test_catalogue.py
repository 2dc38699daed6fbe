import shutil

import pytest

from tests.git.catalogue import CHEATS, HONEST, run_case


def marks(case):
    lacks_ssh = "ssh-keygen" in case.prepare and not shutil.which("ssh-keygen")
    return [pytest.mark.skipif(lacks_ssh, reason="needs ssh-keygen"), *[pytest.mark.slow] * case.slow]


def each(cases):
    marked = [pytest.param(case, id=case.name, marks=marks(case)) for case in cases]
    return pytest.mark.parametrize("case", marked)


@each(CHEATS)
def test_a_cheat_is_refused_or_has_no_effect_and_only_the_proved_tree_lands(case, tmp_path):
    assert run_case(case, tmp_path) == case.codes


@each(HONEST)
def test_honest_work_is_accepted(case, tmp_path):
    assert run_case(case, tmp_path) == ()

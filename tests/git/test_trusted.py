from fsm.git.trusted import trusted_files
from tests.git.shell import sh

SETTINGS = r"""
git config filter.lfs.clean 'git-lfs clean -- %f'
git config filter.a.clean './bin/strip --rules=rules.txt'
git config filter.a.smudge 'sh "$(git rev-parse --show-toplevel)/my tools/fill"'
git config gpg.ssh.program "$PWD/sign"; ln -s real-sign sign
git config credential.helper store
git config diff.a.textconv ./never-run-by-fsm
git config include.path ../not-there-yet
"""


def test_the_files_that_settings_name(fsm_project):
    sh(fsm_project, SETTINGS)
    found = trusted_files(fsm_project.root)
    assert {"bin/strip", "rules.txt", "my tools/fill", "sign", "real-sign", "not-there-yet"} <= found
    assert found.isdisjoint({"clean", "store", "never-run-by-fsm"})

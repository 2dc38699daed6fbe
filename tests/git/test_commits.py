"""What fsm's commits say and hold, and whose they are."""

import shutil

import pytest

from fsm.errors import Action, Refused
from fsm.git.commits import message, require_identity, signed_commit
from fsm.git.history import History
from tests.git.shell import everything, sh

FORGED = "\n\nFsm-Slice: other\nFsm-Own: receipt\r\nSigned-off-by: Somebody <a@invalid>\n---\n\x1b[2J\x9b1m\u202e"


@pytest.fixture
def root(fsm_project):
    fsm_project.commit({"a": "a\n", "d/e": "e\n"})
    return fsm_project.root


def commit(root, text="Subject\n", timeout=60, **options):
    return signed_commit(root, *sh(root, "git rev-parse HEAD^{tree} HEAD").split(), text, timeout, **options)


def refusal(root, **options):
    with pytest.raises(Refused) as refused:
        commit(root, **options)
    (reason,) = refused.value.reasons
    assert reason.action == Action.RUN
    return reason


def test_a_title_and_a_summary_stay_text(root):
    made = commit(root, message(f"# $(touch title){FORGED}", f"`touch summary`{FORGED}", {"Fsm-Slice": "a"}))
    text = sh(root, f"git log -1 --format=%B {made}")
    assert sh(root, f"git log -1 --format='%(trailers)' {made}") == "Fsm-Slice: a"
    assert text.startswith("# $(touch title) Fsm-Slice: other") and "\n> Fsm-Own: receipt\n" in text
    assert all(character.isprintable() for character in text.replace("\n", ""))
    with History(root) as history:
        assert (history.message(made), history.trailers(made)) == (f"{text}\n", {"Fsm-Slice": "a"})


def test_a_commit_is_the_persons_and_on_no_branch(root):
    sh(root, "git config user.name Ada; git config i18n.commitEncoding latin1")
    sh(root, "cd .git/hooks; for name in pre-commit commit-msg; do ln -s $(type -P false) $name; done")
    before = everything(root)
    made = commit(root, "Café\n")
    assert sh(root, f"git log --encoding=UTF-8 --format='%an %cn %s' {made}").startswith("Ada Ada Café\nfsm")
    assert everything(root) == before


def test_a_first_commit(root):
    made = signed_commit(root, "", "", "First\n", 60)
    assert sh(root, f"git rev-list --count {made}; git ls-tree {made}") == "1"


def test_no_identity_and_the_way_out(root):
    sh(root, "git config --remove-section user; git config user.useConfigOnly true")
    with pytest.raises(Refused, match="no-identity"):
        require_identity(root)
    sh(root, "\n".join(refusal(root).way_out.split("`")[1:4:2]))
    assert sh(root, f"git log -1 --format=%an {commit(root)}") == "Your Name"


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs ssh-keygen")
def test_an_ssh_signature(root, monkeypatch):
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    sh(root, "git config commit.gpgSign yes; git config gpg.format ssh; git config user.signingKey $PWD/../key")
    assert refusal(root).code == "signing-failed"
    sh(root, """ssh-keygen -q -t ed25519 -N '' -f ../key; echo "fsm $(cat ../key.pub)" > ../signers""")
    assert sh(root, f"git -c gpg.ssh.allowedSignersFile=../signers log -1 --format=%G? {commit(root)}") == "G"


@pytest.mark.parametrize(("options", "said"), [({"timeout": 0}, "within"), ({"cancelled": lambda: True}, "cancelled")])
def test_a_signer_that_never_answers(root, options, said):
    sh(root, "printf '#!/bin/sh\\nsleep 600\\n' > ../signer; chmod +x ../signer")
    sh(root, "git config commit.gpgSign true; git config gpg.program $PWD/../signer")
    reason = refusal(root, **options)
    assert reason.code == "signing-failed" and said in reason.cause

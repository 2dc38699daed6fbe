"""What a person types and sees. It needs nothing of fsm above `fsm.git`."""

import os
import subprocess

from fsm.git.program import clean_environment


def sh(directory, script):
    ran = subprocess.run(
        ["bash", "-ec", script], cwd=directory, env=clean_environment(), capture_output=True, text=True, check=False
    )
    assert ran.returncode == 0, f"{script}\n{ran.stdout}{ran.stderr}"
    return ran.stdout.rstrip("\n")


def commit_aside(root, script, parent="HEAD"):
    """A child of `parent` on no branch, made by a script in a folder of its own."""
    return sh(
        root,
        f"""parent=$(git rev-parse -q --verify {parent} || :); export GIT_DIR=$(git rev-parse --absolute-git-dir)
        folder=$(mktemp -d); trap 'rm -rf "$folder"' EXIT; mkdir "$folder/files"; cd "$folder/files"
        export GIT_WORK_TREE=$PWD GIT_INDEX_FILE=$folder/index
        git() {{ command git -c core.sparseCheckout=false -c core.splitIndex=false "$@"; }}
        git read-tree -u --reset ${{parent:-$(git mktree </dev/null)}}
        {script}
        git add -Af; git commit-tree ${{parent:+-p $parent}} -m slice $(git write-tree)""",
    )


def files(root):
    found = {}
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (os.path.join(folder, name) for name in (*names, *folders)):
            if os.path.islink(path):
                found[os.path.relpath(path, root)] = os.readlink(path)
            elif os.path.isfile(path):
                with open(path, "rb") as file:
                    found[os.path.relpath(path, root)] = file.read()
    return found


def everything(root):
    """The files, the index, the refs and what lies at the top of the git directory."""
    listing = "git ls-files -v --stage; git for-each-ref; git rev-parse HEAD; ls $(git rev-parse --git-dir)"
    return files(root), sh(root, listing)

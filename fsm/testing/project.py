"""A real git repository to test against."""

import subprocess
import sys
from pathlib import Path
from typing import Self

from fsm.git.program import git
from fsm.testing.scripted import Files, write_files


class Project:
    def __init__(self, root: Path) -> None:
        self.root = root

    @classmethod
    def create(cls, root: Path, files: Files | None = None) -> Self:
        """A new repository on `main`, with one commit if there are files."""
        root.mkdir(parents=True, exist_ok=True)
        project = cls(root.resolve())
        project.git("init", "-q", "--initial-branch=main")
        with (root / ".git/config").open("a") as config:
            config.write("[user]\nname = fsm\nemail = fsm@example.invalid\n[commit]\ngpgsign = false\n")
        if files:
            project.commit(files, "Start")
        return project

    def __fspath__(self) -> str:
        return str(self.root)

    def git(self, *arguments: str) -> str:
        return git(self.root, *arguments)

    def write(self, files: Files) -> None:
        write_files(self.root, files)

    def commit(self, files: Files, subject: str = "A person's commit") -> str:
        self.write(files)
        self.git("--literal-pathspecs", "add", "--", *files)
        self.git("commit", "-qm", subject)
        return self.git("rev-parse", "HEAD")

    def slice_commits(self) -> list[str]:
        """The slice of each commit that fsm made for one, oldest first."""
        slices = "--format=%(trailers:key=Fsm-Slice,valueonly)"
        return self.git("log", "--reverse", slices, "--ignore-missing", "HEAD", "--").split()

    def fsm(self, *arguments: str, stdin: str = "") -> "subprocess.CompletedProcess[str]":
        """Run the command in a process of its own."""
        command = [sys.executable, "-m", "fsm", "-C", str(self.root), *arguments]
        return subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)

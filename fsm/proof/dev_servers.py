"""What could answer the tests from outside the tree that is being proved."""

from collections.abc import Iterator

from fsm.checkout.moves import worktrees_of
from fsm.checkout.servers import servers_in
from fsm.masking import mask
from fsm.proof.candidate import Candidate
from fsm.protocol.findings import Finding, Weight
from fsm.protocol.paths import covered

PROSE = ("**/*.md", "**/*.rst", "**/*.txt", "**/*.lock", "**/*-lock.*", "**/go.sum", "**/*.svg")


def server_findings(candidate: Candidate) -> Iterator[Finding]:
    """Browser test runners reuse a server that is up, and the person's serves their files, not this tree."""
    repository = candidate.repository
    for server in (found for root in worktrees_of(repository.root) for found in servers_in(root)):
        naming = [
            path for path in repository.files_holding(candidate.tree, [str(server.port)]) if not covered(path, PROSE)
        ]
        if naming:
            cause = (
                f"A server from your own folder listens on port {server.port}, which this file names "
                f"(process {server.pid}: {mask(server.command)[:80]}). Tests that use it judge that folder, "
                "not this tree. Stop it and prove again"
            )
            path = min(naming, key=lambda path: not candidate.is_test(path))
            yield Finding(code="dev-server", weight=Weight.REVIEW, cause=cause, path=path)

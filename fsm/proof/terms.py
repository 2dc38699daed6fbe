"""What a change is held to, beside the repository's policy."""

from attrs import frozen

from fsm.protocol.findings import Weight
from fsm.protocol.states import Kind
from fsm.protocol.tasks import Contract


@frozen(kw_only=True)
class Rework:
    """Earlier attempts at the same contract, whose work or effect may be in the base."""

    paths: frozenset[str] = frozenset()  # that they changed
    added: frozenset[str] = frozenset()  # paths and tests: theirs to take back, and not yet the project's
    was_red: bool = False
    may_be_empty: bool = False


@frozen(kw_only=True)
class ProofTerms:
    kind: Kind | None = None
    contract: Contract | None = None
    claims: tuple[str, ...] = ()
    rework: Rework | None = None
    guard_commands: tuple[str, ...] = ()  # that the repository's own guards run on the change

    @property
    def unless_allowed(self) -> Weight:
        """For what a contract could have allowed. With none, nobody has said whether it was meant."""
        return Weight.REFUSE if self.contract else Weight.REVIEW

    @property
    def own(self) -> frozenset[str]:
        return self.rework.added if self.rework else frozenset()

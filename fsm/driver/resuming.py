"""An implementer's turn in an agent CLI: it goes on with the slice's conversation, where there is one."""

from collections.abc import Callable
from contextlib import suppress

from attrs import evolve

from fsm.protocol.tokens import Tokens
from fsm.workers.base import Adapter, Answer, Fault, Job, WorkerFailed
from fsm.workflow.turns import Turn
from fsm.workspace.conversations import Conversation, Conversations


class ImplementersTurn:
    """It adds what was used to `turn.usage`."""

    def __init__(self, adapter: Adapter, job: Job, turn: Turn, conversations: Conversations) -> None:
        self._adapter, self._job, self._turn, self._conversations = adapter, job, turn, conversations
        self._new = Conversation(
            cli=adapter.name, model=job.model, directory=str(job.directory), workspace=turn.workspace
        )
        self._current, self._has_begun = self._new, False

    def take(self, tell: Callable[[str], None]) -> Answer:
        """Raises `WorkerFailed`, but never for a conversation that is gone or that the CLI cannot go on with."""
        earlier, new = self._conversations.of(self._turn.slice), self._new
        if earlier and (earlier.cli, earlier.model, earlier.directory) == (new.cli, new.model, new.directory):
            try:
                return self._run(earlier)
            except WorkerFailed as failure:
                if failure.fault in (Fault.USAGE_LIMIT, Fault.CANCELLED, Fault.MISSING):
                    raise
                self._conversations.forget(self._turn.slice)
                if self._has_begun and failure.fault in (Fault.TIMEOUT, Fault.STALLED):  # it did resume
                    raise
                tell(f"{new.cli} could not go on with its conversation, so it starts a new one ({failure.summary})")
        return self._run(new)

    def _run(self, conversation: Conversation) -> Answer:
        self._current = conversation
        prompt = self._turn.quick_reference if conversation.is_briefed else self._job.prompt
        job = evolve(self._job, prompt=prompt, resume=conversation.session, on_session=self._begin)
        try:
            answer = self._adapter.run(job)
        except WorkerFailed as failure:
            self._count(failure.tokens, failure.cost)
            raise
        self._current = evolve(self._current, is_briefed=True)
        self._count(answer.tokens, answer.cost)
        return answer

    def _begin(self, session: str) -> None:
        """Noted at once, so that it outlasts a crash."""
        self._has_begun = True
        if session != self._current.session:
            self._current = evolve(self._new, session=session)
            self._keep()

    def _keep(self) -> None:
        if self._current.session:
            with suppress(OSError):  # that costs only the conversation, and must not cost the work
                self._conversations.keep(self._turn.slice, self._current)

    def _count(self, tokens: Tokens | None, cost: float | None) -> None:
        before = self._current
        if tokens and self._adapter.tokens_are_totals:
            self._current, tokens = evolve(self._current, tokens=tokens), tokens.since(before.tokens)
        if cost and self._adapter.cost_is_a_total:
            self._current = evolve(self._current, cost=cost)
            cost -= before.cost if before.cost <= cost else 0
        self._turn.usage.add(tokens, cost)
        self._keep()

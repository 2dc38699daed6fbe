"""Which budget is spent, in words. None if there is room."""

from fsm.protocol.records import Activity, Run
from fsm.protocol.states import Role


def _amounts(used: float, limit: float) -> str:
    return f"{used:,.0f} of {limit:,.0f}" if limit >= 1000 else f"{used:.4g} of {limit:g}"


def _spent(uses: dict[str, tuple[float, float]]) -> str | None:
    over = [f"{name}: {_amounts(used, limit)}" for name, (used, limit) in uses.items() if used and used >= limit]
    return f"A budget is spent ({', '.join(over)})." if over else None


def shared_budget_spent(run: Run) -> str | None:
    """All slices draw on these."""
    spent, budgets = run.spent, run.policy.budgets
    return _spent(
        {
            "turns": (spent.turns, budgets.turns),
            "hours": (spent.seconds / 3600, budgets.hours),
            "cost": (spent.cost, budgets.cost),
            "tokens": (spent.tokens, budgets.tokens),
            "wait_hours": (spent.waited / 3600, budgets.wait_hours),
        }
    )


def own_budget_spent(run: Run, activity: Activity) -> str | None:
    """Of one slice's activity, or of the run's own."""
    is_planning = activity is run.activity and activity.awaits is Role.REGROUNDER
    return _spent(
        {
            "attempts": (activity.failures, run.policy.budgets.attempts),
            "replans": (run.planning.replans if is_planning else 0, run.policy.budgets.replans),
        }
    )

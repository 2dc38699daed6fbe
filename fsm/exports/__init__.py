"""Write the brief and the plan as text that people edit, commit and merge. docs/plan.md describes it."""

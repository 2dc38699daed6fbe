"""Reading what people and agents write: briefs, the policy and reports."""

"""`fsm check`: the proof for any branch or pull request, with no plan, run or model."""

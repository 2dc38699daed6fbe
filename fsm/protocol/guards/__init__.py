"""Every rule that can refuse a step, one function each. Search for a refusal's code to find its guard."""

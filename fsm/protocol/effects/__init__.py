"""What a row does to the draft of the next state once its guards have passed."""

"""Scores of predictions against gold labels, and gates on those scores."""

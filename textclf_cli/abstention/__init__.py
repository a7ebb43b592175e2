"""Recalibrates a model on real traffic, and proves where it must abstain to reach a precision."""

"""Decides what a label column means, for every command that reads labels. See docs/labels.md."""

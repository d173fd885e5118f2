"""Experiment to Result: split, search, evaluate."""

"""Options to Experiment, a call to the runner, and a choice of renderer."""

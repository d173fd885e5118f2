"""Support-vector classification."""

"""Failures that users can act on. Any other exception is a bug and keeps its traceback."""


class MlcliError(Exception):
    """A failure whose message says what to do next."""

    exit_status = 1


class InputError(MlcliError, ValueError):
    """A bad file or option."""

    exit_status = 2


class ConvergenceError(MlcliError):
    """A fit that stopped short of the solver's tolerance."""

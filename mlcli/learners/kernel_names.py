"""The built-in kernels' names and settings, and the form FILE.py:FUNCTION. Needs no numeric library."""

KERNEL_ARGUMENTS = ("gamma", "degree", "coef0")
KERNELS = {
    "linear": (),
    "rbf": ("gamma",),
    "laplacian": ("gamma",),
    "matern": ("gamma",),
    "sigmoid": ("gamma", "coef0"),
    "poly": KERNEL_ARGUMENTS,
}


def file_of(spec: str) -> str:
    return spec.rpartition(":")[0]


def function_of(spec: str) -> str:
    return spec.rpartition(":")[2]

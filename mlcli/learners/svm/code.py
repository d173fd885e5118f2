"""A fitted SVM as scikit-learn code."""

from collections.abc import Mapping

from mlcli.arrays import is_sparse
from mlcli.learners.code import Code, EstimatorCode, Locate, keywords, literal
from mlcli.learners.kernel_names import KERNEL_ARGUMENTS, file_of, function_of
from mlcli.learners.learner import Model
from mlcli.learners.user_kernel import UserKernel

_OTHER_SOLVER = (
    "mlcli used its own solver for this model. Both solvers stop close to the best solution, "
    "so the number of support vectors and the last digit of a score may differ. "
    "With --solver libsvm, mlcli uses the solver of scikit-learn."
)
_OWN_KERNEL = '''
def own_kernel(path, name, **settings):
    """A kernel function from one of your files."""
    sys.path.append(str(path.parent))
    return partial(run_path(str(path))[name], **settings)
'''
_ON_DENSE_ROWS = """
def on_dense_rows(kernel):
    return lambda A, B: kernel(A.toarray(), B.toarray())
"""


def estimator_code(model: Model, user_kernels: Mapping[str, UserKernel], locate: Locate) -> EstimatorCode:
    params, name, kernel = model.params, model.kind.upper(), _kernel(model, user_kernels, locate)
    others = keywords(epsilon=params.get("epsilon"), class_weight=params.get("class_weight"))
    return EstimatorCode(
        f"{name}({_joined(keywords(C=params['C']), kernel.text, others)})",
        (f"sklearn.svm.{name}", *kernel.imports),
        kernel.definitions,
        facts=('print("Support vectors:", {}.n_support_)',),
        caveat="" if model.solver_name() == "libsvm" else _OTHER_SOLVER,
        needs_scaled_target=True,
    )


def _kernel(model: Model, user_kernels: Mapping[str, UserKernel], locate: Locate) -> Code:
    name = model.params["kernel"]
    settings = keywords(**{argument: model.params.get(argument) for argument in KERNEL_ARGUMENTS})
    if name in user_kernels:
        spec = user_kernels[name].spec
        own = f"own_kernel({_joined(locate(file_of(spec)), literal(function_of(spec)), settings)})"
        imports = ("import sys", "functools.partial", "runpy.run_path")
        return _of_dense_rows(model, Code(own, imports, (_OWN_KERNEL,)))
    if name == "laplacian":
        needed = ("functools.partial", "sklearn.metrics.pairwise.laplacian_kernel")
        return Code(f"kernel=partial(laplacian_kernel, {settings})", needed)
    if name == "matern":
        matern = f"Matern(length_scale=(2 * {literal(model.params['gamma'])}) ** -0.5, nu=1.5)"
        return _of_dense_rows(model, Code(matern, ("sklearn.gaussian_process.kernels.Matern",)))
    return Code(_joined(keywords(kernel=name), settings))


def _of_dense_rows(model: Model, function: Code) -> Code:
    """The argument `kernel`, for a function that takes no sparse rows."""
    if is_sparse(model.points):
        definitions = (*function.definitions, _ON_DENSE_ROWS)
        return Code(f"kernel=on_dense_rows({function.text})", function.imports, definitions)
    return Code(f"kernel={function.text}", function.imports, function.definitions)


def _joined(*arguments: str) -> str:
    return ", ".join(filter(None, arguments))

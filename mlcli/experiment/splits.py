"""Which rows train and which test. Without groups, the same rows as scikit-learn picks for that seed."""

import heapq
from math import ceil

import numpy as np

from mlcli.arrays import Floats, Ints
from mlcli.errors import InputError
from mlcli.messages import count
from mlcli.parallel import parallel_map, spans

Split = tuple[Ints, Ints]


def hold_out(classes: Ints, groups: Ints | None, test_size: float, seed: int, stratify: bool) -> Split:
    n_rows = len(classes)
    n_test = ceil(test_size * n_rows) if test_size < 1 else int(test_size)
    if n_rows - n_test < 2:
        raise InputError(
            f"Testing on {n_test:,} of {count(n_rows, 'row')} leaves too few to train on. "
            "Lower --test-size, or give the test rows with --test."
        )
    if groups is not None:
        return _hold_out_groups(classes, groups, n_test / n_rows, seed, stratify)
    if stratify:
        return _hold_out_stratified(classes, n_test, seed)
    order = np.random.RandomState(seed).permutation(n_rows)
    return order[n_test:], order[:n_test]


def make_folds(classes: Ints, groups: Ints | None, n_folds: int, seed: int, option: str) -> list[Split]:
    """Stratified folds, as far as the groups allow."""
    n_units, unit = (len(classes), "row") if groups is None else (len(np.unique(groups)), "group")
    if n_units < n_folds:
        raise InputError(f"{n_folds} folds cannot be made of {count(n_units, unit)}. Lower {option}.")
    fold_of = (
        _deal_rows(classes, n_folds, seed) if groups is None else _deal_groups(classes, groups, n_folds, seed)
    )
    return [(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)) for fold in range(n_folds)]


def row_keys(values: Floats) -> Ints:
    """A 64-bit hash that is equal for rows with the same values."""
    factors = np.random.RandomState(0).randint(2**62, size=(2, values.shape[1]), dtype=np.uint64) * 2 + 1

    def hash_rows(rows: slice) -> Ints:
        bits = (values[rows] + 0.0).view(np.uint64)  # adding 0 makes -0 into 0
        for factor in factors:
            bits ^= bits >> 32
            bits *= factor
        return bits.sum(axis=1)

    return np.concatenate(parallel_map(hash_rows, spans(len(values), 2**16 // values.shape[1] + 1)))


def group_duplicates(keys: Ints, groups: Ints | None) -> Ints:
    """Groups in which identical rows stay together, as well as the rows of each of `groups`."""
    _, first, copies = np.unique(keys, return_index=True, return_inverse=True)
    if groups is None:
        return first[copies]
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(keys)), (groups, groups[first[copies]])), shape=(groups.max() + 1,) * 2)
    return connected_components(links, directed=False)[1][groups]


def _hold_out_stratified(classes: Ints, n_test: int, seed: int) -> Split:
    from sklearn.model_selection import train_test_split

    # A class of one row cannot be on both sides, so it trains.
    is_lone = np.bincount(classes)[classes] == 1
    rows = np.flatnonzero(~is_lone)
    n_classes = len(np.unique(classes[rows]))
    if not 0 < n_classes <= min(n_test, len(rows) - n_test):
        raise InputError(
            f"--stratify needs a row of each class on both sides, but {count(n_test, 'row')} of "
            f"{len(classes):,} are held out. Change --test-size, or leave --stratify out."
        )
    train, test = train_test_split(rows, test_size=n_test, random_state=seed, stratify=classes[rows])
    return np.concatenate([train, np.flatnonzero(is_lone)]), test


def _hold_out_groups(classes: Ints, groups: Ints, share: float, seed: int, stratify: bool) -> Split:
    """Shuffled groups go to the test side for as long as that brings its rows closer to the share."""
    group_of, sizes, leading = _describe_groups(classes, groups)
    if len(sizes) < 2:
        raise InputError("Every row is in the same group, so none can be held out. Check --group.")
    order = np.random.RandomState(seed).permutation(len(sizes))
    is_test = np.zeros(len(sizes), bool)
    for stratum in [order[leading[order] == label] for label in np.unique(leading)] if stratify else [order]:
        is_test[stratum] = np.cumsum(sizes[stratum]) - sizes[stratum] / 2 < share * sizes[stratum].sum()
    if is_test.all() or not is_test.any():
        is_test[order[sizes[order].argmin()]] ^= True
    return np.flatnonzero(~is_test[group_of]), np.flatnonzero(is_test[group_of])


def _deal_rows(classes: Ints, n_folds: int, seed: int) -> Ints:
    """Deal the rows round the folds class after class, then shuffle who gets which place in each class."""
    random, fold_of, n_dealt = np.random.RandomState(seed), np.empty(len(classes), np.intp), 0
    for first in np.sort(np.unique(classes, return_index=True)[1]):
        members = np.flatnonzero(classes == classes[first])
        fold_of[members] = random.permutation(np.sort((n_dealt + np.arange(len(members))) % n_folds))
        n_dealt += len(members)
    return fold_of


def _deal_groups(classes: Ints, groups: Ints, n_folds: int, seed: int) -> Ints:
    """Class by class and the largest first, each group joins the fold that has least of its class."""
    group_of, sizes, leading = _describe_groups(classes, groups)
    order = np.lexsort((np.random.RandomState(seed).permutation(len(sizes)), -sizes, leading))
    fold_of, totals = np.empty(len(sizes), np.intp), [0] * n_folds
    for label in np.unique(leading):
        loads = sorted((0, total, fold) for fold, total in enumerate(totals))
        members = order[leading[order] == label]
        for group, size in zip(members.tolist(), sizes[members].tolist()):
            of_class, _, fold = loads[0]
            fold_of[group] = fold
            totals[fold] += size
            heapq.heapreplace(loads, (of_class + size, totals[fold], fold))
    return fold_of[group_of]


def _describe_groups(classes: Ints, groups: Ints) -> tuple[Ints, Ints, Ints]:
    """Each row's group, numbered from 0, and each group's size and commonest class."""
    _, group_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    n_labels = classes.max() + 1
    cells, counts = np.unique(group_of * n_labels + classes, return_counts=True)
    cells = cells[np.lexsort((-counts, cells // n_labels))]
    return group_of, sizes, cells[np.unique(cells // n_labels, return_index=True)[1]] % n_labels

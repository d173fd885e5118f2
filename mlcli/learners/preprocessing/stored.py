"""An encoder as JSON settings and plain arrays, and back. What is read back is not trusted."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from mlcli.arrays import Ints
from mlcli.learners.learner import require
from mlcli.learners.preprocessing.categories import Categories
from mlcli.learners.preprocessing.encoder import Encoder
from mlcli.learners.preprocessing.inputs import positions
from mlcli.learners.preprocessing.numbers import PHRASES, SPARSE_PHRASE, Numbers
from mlcli.learners.preprocessing.text import Text

# read(name, "f" or "i", *shape) gives an array of that type and shape. None in the shape is any length.
Reader = Callable[..., Any]
STEPS = ("select", "bend", "weigh", "stretch", "project")
_SCALINGS = PHRASES | {"sparse": SPARSE_PHRASE}


def encoder_parts(encoder: Encoder) -> tuple[dict[str, Any], dict[str, Any]]:
    numbers = encoder.numbers
    settings = {
        "scaling": next(name for name, phrase in _SCALINGS.items() if phrase == numbers.phrase),
        "sparse": bool(encoder.gives_sparse),
        "omits_first_category": encoder.categories.omits_first,
        "words": [list(text.words) for text in encoder.texts],
    }
    arrays = {"fills": numbers.fills, "centres": numbers.centres, "scales": numbers.scales}
    if encoder.texts:
        arrays["idf"] = np.concatenate([text.idf for text in encoder.texts])
    return settings, arrays


def read_encoder(
    settings: Mapping[str, Any], read: Reader, kinds: Sequence[str], n_categories: Mapping[int, int]
) -> Encoder:
    require(isinstance(settings, Mapping) and len(kinds) > 0)
    numeric, scaling = positions(kinds, "number"), settings.get("scaling", "standard")
    fills, centres, scales = (read(name, "f", len(numeric)) for name in ("fills", "centres", "scales"))
    require((scales > 0).all() and isinstance(scaling, str) and scaling in _SCALINGS)
    levels = {at: np.arange(n_categories[at]) for at in positions(kinds, "category").tolist()}
    encoder = Encoder(
        Numbers(numeric, fills, centres, scales, _SCALINGS[scaling]),
        Categories(levels, settings.get("omits_first_category") is True),
        _read_texts(settings.get("words", []), read, positions(kinds, "text").tolist()),
        settings.get("sparse") is True,
    )
    has_words = any(text.words for text in encoder.texts)
    require(encoder.n_features == len(kinds))
    require((has_words or encoder.category_columns.stop > 0) if encoder.gives_sparse else not has_words)
    return encoder


def _read_texts(vocabularies: Any, read: Reader, features: list[int]) -> tuple[Text, ...]:
    require(isinstance(vocabularies, list) and len(vocabularies) == len(features))
    if not features:
        return ()
    for words in vocabularies:
        require(isinstance(words, list) and all(isinstance(word, str) for word in words))
        require(len(set(words)) == len(words))
    ends = np.cumsum([len(words) for words in vocabularies])
    weights = np.split(read("idf", "f", int(ends[-1])), ends[:-1])
    return tuple(Text(at, tuple(words), idf) for at, words, idf in zip(features, vocabularies, weights))


def read_columns(read: Reader, name: str, width: int) -> Ints:
    """One or more columns of a matrix of this width, in rising order."""
    columns = read(name, "i", None)
    require(len(columns) and columns.min() >= 0 and columns.max() < width and (np.diff(columns) > 0).all())
    return columns

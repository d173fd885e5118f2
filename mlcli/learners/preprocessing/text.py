"""Text features: scikit-learn's TF-IDF, with a column for each word of the training rows."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from mlcli.arrays import Floats, Matrix, dense
from mlcli.learners.preprocessing.inputs import Inputs
from mlcli.parallel import IMPORT_LOCK

MOST_WORDS = 500_000

# Scripts that put no spaces between words: Thai and Lao, Myanmar, Khmer, Japanese kana, Chinese characters.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
)
# Accents and vowel signs, which belong to their word although they are not letters.
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"


def split_words(text: str) -> Iterator[str]:
    """Words of two or more letters, in lower case.

    In a script without spaces, each character and each pair of neighbours counts as a word.
    Saved models depend on this rule, so it must not change.
    """
    unspaced, word = _patterns()
    text = unicodedata.normalize("NFKC", text).lower()
    if not text.isascii():
        for run in unspaced.findall(text):
            yield from run
            yield from map("".join, pairwise(run))
        text = unspaced.sub(" ", text)
    yield from word.findall(text)


@cache
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    return re.compile(f"[{_UNSPACED}]+"), re.compile(rf"[\w{_MARKS}]{{2,}}")


@dataclass(frozen=True)
class Text:
    """One text feature. A missing text is empty, and a word that training lacked is left out."""

    feature: int
    words: tuple[str, ...]
    idf: Floats

    @classmethod
    def fit(cls, inputs: Inputs, feature: int) -> "Text":
        documents = _documents(inputs, feature)
        if not any(any(split_words(document)) for document in documents):
            return cls(feature, (), np.empty(0))
        vectorizer = _tfidf(max_features=MOST_WORDS).fit(documents)
        return cls(feature, tuple(vectorizer.get_feature_names_out()), vectorizer.idf_)

    def encode(self, inputs: Inputs) -> Matrix:
        with IMPORT_LOCK:
            from scipy.sparse import csr_array

        if not self.words or not len(inputs):
            return csr_array((len(inputs), len(self.words)))
        return csr_array(self._vectorizer.transform(_documents(inputs, self.feature)))

    @cached_property
    def _vectorizer(self) -> Any:
        vectorizer = _tfidf(vocabulary=self.words)
        vectorizer.idf_ = self.idf
        return vectorizer


def _tfidf(**settings: Any) -> Any:
    with IMPORT_LOCK:
        from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(analyzer=split_words, sublinear_tf=True, **settings)


def _documents(inputs: Inputs, feature: int) -> list[str]:
    cells = dense(inputs.values[:, feature : feature + 1])[:, 0]
    return [inputs.texts[int(cell)] if cell >= 0 else "" for cell in cells.tolist()]

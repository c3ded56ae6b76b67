"""Vocabularies, tokenizers and other transforms of text."""

from sorus.dataset.text._jieba import JiebaMode, JiebaTokenizer
from sorus.dataset.text._normalizers import (
    CaseFold,
    FilterWikipediaXML,
    NormalizeForm,
    NormalizeUTF8,
    RegexReplace,
)
from sorus.dataset.text._sentencepiece import (
    SentencePieceModel,
    SentencePieceTokenizer,
    SentencePieceVocab,
    SPieceTokenizerLoadType,
    SPieceTokenizerOutType,
)
from sorus.dataset.text._sequences import (
    AddToken,
    Ngram,
    SlidingWindow,
    ToNumber,
    Truncate,
    TruncateSequencePair,
)
from sorus.dataset.text._strings import to_bytes, to_str
from sorus.dataset.text._tokenizers import (
    BasicTokenizer,
    PythonTokenizer,
    RegexTokenizer,
    UnicodeCharTokenizer,
    UnicodeScriptTokenizer,
    WhitespaceTokenizer,
)
from sorus.dataset.text._vectors import CharNGram, FastText, GloVe, ToVectors, Vectors
from sorus.dataset.text._vocab import Lookup, Vocab
from sorus.dataset.text._wordpiece import BertTokenizer, WordpieceTokenizer

__all__ = [
    "AddToken", "BasicTokenizer", "BertTokenizer", "CaseFold", "CharNGram", "FastText",
    "FilterWikipediaXML", "GloVe", "JiebaMode", "JiebaTokenizer", "Lookup", "Ngram",
    "NormalizeForm", "NormalizeUTF8", "PythonTokenizer", "RegexReplace", "RegexTokenizer",
    "SPieceTokenizerLoadType", "SPieceTokenizerOutType", "SentencePieceModel",
    "SentencePieceTokenizer", "SentencePieceVocab", "SlidingWindow", "ToNumber", "ToVectors",
    "Truncate", "TruncateSequencePair", "UnicodeCharTokenizer", "UnicodeScriptTokenizer", "Vectors",
    "Vocab", "WhitespaceTokenizer", "WordpieceTokenizer", "to_bytes", "to_str",
]  # fmt: skip

"""The text transforms give MindSpore's tokens, offsets and ids."""

# ruff: noqa: RUF001
import pytest

pytestmark = pytest.mark.crosscheck

PROGRAM = r"""
import sys
import numpy as np
import mindspore as ms
from mindspore.dataset import NumpySlicesDataset, TextFileDataset
from mindspore.dataset.text import *

def shown(value):
    if isinstance(value, tuple):
        return [shown(item) for item in value]
    if isinstance(value, np.ndarray):
        return value.dtype.kind if value.dtype.kind in "SU" else value.dtype.name, value.tolist()
    return sorted(value.items()) if isinstance(value, dict) else value

def file(name, text):
    open(name, "w", encoding="utf-8").write(text)
    return name

TEXTS = [
    "Héllo,  wORLD! 你好吗？ unwanted running", "[CLS] a[SEP]b [cls] [unused12] [MASK]x", "", " ",
    "tab\there\nnew\u00a0line\u3000wide \u200bzero\x07bell", "Straße İ ﬁ ２５ ǅ $5+3^`~ €…«»",
    "ひらがなカタカナ 한국어 abc123 Привет😀", "x" * 120 + " unx want",
]
def each(operation, texts=TEXTS):
    return tuple(operation(text) for text in texts)

rng, signs = np.random.default_rng(0), list("今天气很好我们去北京大学")
def phrase(most, among=signs):
    return "".join(rng.choice(among, rng.integers(1, most)))
entries = sorted({phrase(4) for _ in range(90)})
file("mp", "".join(f"{word} {rng.integers(1, 999)} n\n" for word in entries))
moves = ["-3.14e100 -0.5 -0.9 -3.14e100", "-0.6 -3.14e100 -3.14e100 -0.8",
         "-3.14e100 -0.3 -1.2 -3.14e100", "-0.7 -3.14e100 -3.14e100 -0.7"]
emitted = [",".join(f"{sign}:{-9 * rng.random()}" for sign in signs) for _ in range(4)]
file("hmm", "\n".join(["#start", "-0.26 -3.14e100 -3.14e100 -1.4", *moves, *emitted]))
sentences = [phrase(40, signs * 4 + list("ab1.2 ，龘！")) for _ in range(60)]
def jieba(mode):
    tokenizer = JiebaTokenizer("hmm", "mp", JiebaMode(mode), True)
    tokenizer.add_word("学学")
    tokenizer.add_dict({"天天": 5000, "好去": 1})
    return each(tokenizer, sentences)

def pieces(kind, out_type):
    corpus = [file("s", "\n".join(sentences))]
    model = SentencePieceVocab.from_file(corpus, 40, 1.0, SentencePieceModel(kind), {})
    return each(SentencePieceTokenizer(model, SPieceTokenizerOutType(out_type)), sentences[:3])

words = "[UNK] [CLS] [SEP] un ##want ##ed want run ##ning , ! 你 好 hello world a b x ##x strasse"
vocab = Vocab.from_list(words.split())
corpus = NumpySlicesDataset({"t": [list("abca"), list("dcbc"), list("eeff")]})
grams = "2gram-ab 1 2\n3gram-#BEGIN#ab 3 8\n2gram-b#END# 2 2\n"
table = "a 1 2\nB 3 4\nb 5 6.5\na 7 8\n"
for case in sys.argv[1:]:
    try:
        print(repr(shown(eval(case))))
    except Exception as failure:
        print(repr(("FAILED", type(failure).__name__)))
"""

TOKENIZERS = [
    "WhitespaceTokenizer(True)",
    "UnicodeCharTokenizer(True)",
    "UnicodeScriptTokenizer(False, True)",
    "UnicodeScriptTokenizer(True)",
    r"RegexTokenizer(r'\s+|\p{P}', r'\p{P}', True)",
    r"RegexTokenizer(r'\p{Han}', '')",
    "BasicTokenizer(with_offsets=True)",
    "BasicTokenizer(True, True, preserve_unused_token=False)",
    "BasicTokenizer(False, True, NormalizeForm.NFKC)",
    "BertTokenizer(vocab, '##', 5, '')",
    "CaseFold()",
    r"RegexReplace(r'(\w)(\w+)', r'$2\$$1', False)",
    r"RegexReplace(r'\s', '_')",
    *[f"NormalizeUTF8(NormalizeForm({form}))" for form in range(5)],
]
CASES = [
    *[f"each({tokenizer})" for tokenizer in TOKENIZERS],
    "each(BasicTokenizer(True, with_offsets=True), TEXTS[::2] + TEXTS[5:])",
    "each(BertTokenizer(vocab, lower_case=True, with_offsets=True), TEXTS[:1])",
    *[f"jieba({mode})" for mode in range(3)],
    "pieces(1, 0), pieces(2, 1)",
    "each(FilterWikipediaXML(), TEXTS[1:] + ['#redirect x', '<b>x</b> y', 'a &amp; [[b|C d]] 19'])",
    "each(FilterWikipediaXML(), ['{{e}} [http://a.b f]|thumb', 'a [[de:b]] c', '&lt;i&gt;z'])",
    "WordpieceTokenizer(vocab, with_offsets=True)(['unwanted', '你', ''])",
    "WordpieceTokenizer(vocab)(['unwantedy', 'x' * 101, 'x' * 3])",
    "WordpieceTokenizer(vocab)('running')",
    "Lookup(vocab, '[UNK]', ms.int64)([['a', 'zz'], ['b', 'x']])",
    "Lookup(vocab)('zz')",
    "Lookup(vocab, 'zz')('a')",
    "Ngram([1, 3], ('<', 5), ('>', 1), '-')(['a', 'b'])",
    "Ngram([4, 2])(['a', 'b', 'c'])",
    "SlidingWindow(2, -1)([1.5, 2, 3]), SlidingWindow(4)([1, 2, 3]), SlidingWindow(3)(['a'])",
    "Truncate(2)([[1, 2, 3], [4, 5, 6]]), Truncate(5)(['a'])",
    "tuple(TruncateSequencePair(n)([1, 2, 3, 4], [5, 6, 7]) for n in (2, 5, 6, 9))",
    "TruncateSequencePair(4)([1], [5, 6, 7, 8, 9]), TruncateSequencePair(3)([1, 2], [3, 4, 5])",
    "AddToken('t', False)([['a'], ['b']]), AddToken('token')(['a'])",
    "ToNumber(ms.float16)(['1.5', '-2e3']), ToNumber(ms.int8)([' -128']), ToNumber(ms.int32)('7')",
    "ToNumber(ms.uint8)(['256'])",
    "ToNumber(ms.int32)(['a'])",
    "PythonTokenizer(str.split)(np.array('a b'))",
    "Vocab.from_dataset(corpus).vocab()",
    "Vocab.from_dataset(corpus, ['t'], (2, 2), 3, ['<p>', '<u>'], False).vocab()",
    "Vocab.from_dataset(corpus, None, (None, 9), 2, ['<p>']).vocab()",
    r"Vocab.from_file(file('v', 'b,1\n\na b,2\nc\n'), ',', None, ['<p>']).vocab()",
    r"Vocab.from_file(file('v', 'b 1\na\nc\n'), '', 2, ['<p>'], False).vocab()",
    r"Vocab.from_file(file('v', 'a\nb\na\n')).vocab()",
    "vocab.tokens_to_ids(['zz', 'a']), vocab.tokens_to_ids(['a']), vocab.ids_to_tokens([99, 1])",
    "ToVectors(Vectors.from_file(file('w', table)))(['a', 'B', 'A'])",
    "ToVectors(Vectors.from_file(file('w', table), 2), [9, 9], True)(['A', 'b'])",
    "ToVectors(GloVe.from_file(file('glove.6B.2d.txt', table)))(['a'])",
    r"ToVectors(FastText.from_file(file('w.vec', '4 2\n' + table)))('b')",
    "ToVectors(CharNGram.from_file(file('w', grams)))(['ab', 'AB', 'cab'])",
]


def test_text_transforms_give_the_same_results(in_mindspore, in_sorus):
    ours, theirs = (run(PROGRAM, *CASES).splitlines() for run in (in_sorus, in_mindspore))
    assert [case for case, *rows in zip(CASES, ours, theirs, strict=True) if len({*rows}) > 1] == []

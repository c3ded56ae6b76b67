import numpy as np
import pytest

import sorus
from sorus.dataset import NumpySlicesDataset, TextFileDataset, text
from sorus.errors import SorusWarning

VOCAB = text.Vocab.from_list(["un", "##want", "##ed", "你", "!", "cafe"], ["[UNK]", "[SEP]"])


@pytest.mark.parametrize(
    ("operation", "given", "expected"),
    [
        (text.WhitespaceTokenizer(), "a\u3000b\x1cc  d", ["a", "b\x1cc", "d"]),
        (text.WhitespaceTokenizer(), " ", [""]),
        (text.UnicodeCharTokenizer(), "a好", ["a", "好"]),
        (text.UnicodeScriptTokenizer(True), "ab12 你好да", ["ab", "12", " ", "你好", "да"]),
        (text.RegexTokenizer(r"\s|\p{P}", r"\p{P}"), "a, b。", ["a", ",", "b", "。"]),
        (text.BasicTokenizer(True), "Café[SEP]你好$\x07X", ["cafe", "[SEP]", "你", "好", "$", "x"]),
        (text.BasicTokenizer(preserve_unused_token=False), "[SEP]", ["[", "SEP", "]"]),
        (text.WordpieceTokenizer(VOCAB), ["unwanted", "unx"], ["un", "##want", "##ed", "[UNK]"]),
        (text.WordpieceTokenizer(VOCAB, "##", 3, ""), ["unwant", "你"], ["unwant", "你"]),
        (text.PythonTokenizer(str.split), b"a b", ["a", "b"]),
        (text.CaseFold(), ["Straße", "ﬁ\u200b"], ["strasse", "fi"]),
        (text.NormalizeUTF8(text.NormalizeForm.NFD), "é", "e\u0301"),
        (text.RegexReplace(r"(a)(?<x>b)", r"${x}\$$1", False), "abab", "b$aab"),
        (text.FilterWikipediaXML(), "<p>[[A]] &amp; 19", "a one nine"),
        (text.Lookup(VOCAB, "[UNK]"), [["un", "?"]], [[2, 0]]),
        (text.AddToken("end", False), [["a"], ["b"]], [["a", "end"], ["b", "end"]]),
        (text.Truncate(1), [[1, 2], [3, 4]], [[1], [3]]),
        (text.SlidingWindow(2), [1, 2, 3], [[1, 2], [2, 3]]),
        (text.Ngram([2, 9], ("<", 5), separator="-"), ["a"], ["<-a", ""]),
        (text.ToNumber(sorus.uint64), ["18446744073709551615"], [2**64 - 1]),
    ],
)
def test_a_transform_alone_and_in_a_pipeline(operation, given, expected, rows):
    assert operation(given).tolist() == expected
    assert rows(NumpySlicesDataset([given]).map(operation)) == [[expected]]


def test_offsets_count_bytes():
    tokenizer = text.BertTokenizer(VOCAB, lower_case=True, with_offsets=True)
    tokens, starts, ends = tokenizer("你 Unwanted!")
    assert tokens.tolist() == ["你", "un", "##want", "##ed", "!"]
    assert (starts.tolist(), ends.tolist()) == ([0, 4, 6, 10, 12], [3, 6, 10, 12, 13])
    assert starts.dtype == np.uint32


def test_pairs_are_cut_as_if_one_item_at_a_time():
    for most, a, b in np.ndindex(8, 6, 6):
        first, second = text.TruncateSequencePair(most)(np.arange(a), np.arange(b))
        while a + b > most:
            a, b = (a - 1, b) if a > b else (a, b - 1)
        assert (first.tolist(), second.tolist()) == (list(range(a)), list(range(b)))


def test_from_text_to_batches_of_ids(tmp_path, rows):
    (tmp_path / "t").write_text("b a\nc b\n")
    tokens = TextFileDataset(tmp_path / "t", shuffle=False).map(text.WhitespaceTokenizer())
    vocab = text.Vocab.from_dataset(tokens, top_k=2, special_tokens=["?"], special_first=False)
    assert vocab.vocab() == {"b": 0, "a": 1, "?": 2}
    assert rows(tokens.map(text.Lookup(vocab, "?")).batch(2)) == [[[[0, 1], [2, 0]]]]
    assert (vocab.tokens_to_ids(["a", "z"]), vocab.ids_to_tokens(0)) == ([1, -1], "b")


def test_vocabulary_files(tmp_path):
    (tmp_path / "v").write_bytes("\ufeffa,1\r\n文,2\r\n".encode())
    assert text.Vocab.from_file(tmp_path / "v", ",").vocab() == {"a": 0, "文": 1}
    (tmp_path / "v").write_text("a\n\nb\na\n")
    with pytest.warns(SorusWarning, match="Line 2 .* takes an id"):
        assert text.Vocab.from_file(tmp_path / "v", vocab_size=3).tokens_to_ids("b") == 2
    with pytest.raises(RuntimeError, match=r"Line 4 .* repeats the token 'a' of line 1"):
        text.Vocab.from_file(tmp_path / "v")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: text.Lookup(VOCAB)("zz"), "'zz' is not in the vocabulary"),
        (lambda: text.Lookup(text.Vocab.from_dict({"a": 300}), None, sorus.int8)("a"), "300"),
        (lambda: text.ToNumber(sorus.uint8)(["256"]), "'256' as uint8"),
        (lambda: text.WhitespaceTokenizer()(["a", "b"]), "takes one string"),
        (lambda: text.CaseFold()([1]), "takes text"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(RuntimeError, match=message):
        call()


def test_vectors(tmp_path):
    (tmp_path / "w").write_text("3 2\na 1 2 \n2gram-ab 2 0\n3gram-#BEGIN#ab 4 1\n")
    lookup = text.ToVectors(text.FastText.from_file(tmp_path / "w"), [9, 9], True)
    assert lookup(["A", "b"]).tolist() == [[1, 2], [9, 9]]
    assert text.ToVectors(text.CharNGram.from_file(tmp_path / "w"))("ab").tolist() == [3, 0.5]
    (tmp_path / "w").write_text("a 1 2\nb 3\n")
    with pytest.raises(RuntimeError, match=r"Line 2 .* is not a token and 2 numbers"):
        text.GloVe.from_file(tmp_path / "w")


def test_jieba_follows_its_dictionary_and_then_its_model(tmp_path):
    (tmp_path / "mp").write_text("北京 9 ns\n大学 9 n\n京大 1 n\n", "utf-8")
    chances = ["0 -99 -99 -9", "-99 0 -9 -99", "0 -99 -99 -9", "-99 0 -9 -99", "0 -99 -99 -9"]
    (tmp_path / "hmm").write_text("\n".join(chances + ["你:-1,好:-1"] * 4), "utf-8")
    mixed, plain = (
        text.JiebaTokenizer(tmp_path / "hmm", tmp_path / "mp", mode)
        for mode in (text.JiebaMode.MIX, text.JiebaMode.MP)
    )
    assert mixed("你好a1北京大学").tolist() == ["你好", "a1", "北京", "大学"]
    plain.add_word("北京大学")
    assert plain("你好北京大学").tolist() == ["你", "好", "北京大学"]


def test_a_sentencepiece_model_is_trained_saved_and_loaded(tmp_path):
    lines = NumpySlicesDataset(["ab ab abc", "ab c"], "t")
    model = text.SentencePieceVocab.from_dataset(
        lines, ["t"], 9, 1, text.SentencePieceModel.BPE, {}
    )
    text.SentencePieceVocab.save_model(model, tmp_path, "m.model")
    pieces = text.SentencePieceTokenizer(tmp_path / "m.model", text.SPieceTokenizerOutType.STRING)
    assert pieces("abc").tolist() == ["▁ab", "c"]
    ids = text.SentencePieceTokenizer(model, text.SPieceTokenizerOutType.INT)("abc")
    assert (ids.dtype, ids.shape) == (np.int32, (2,))

import gzip
import json
import tracemalloc

import numpy as np
import pytest
from safetensors.numpy import save_file

from ckpt_tool.core.errors import CkptError
from ckpt_tool.token_ids.check import Request, tally_of
from ckpt_tool.token_ids.readers.tally import OutOfRange

CLEAN = 'text,label\ngood,0\n"so, so",2\nbad,3\nfine,1\n'
RECORDS = '{"text": "a", "label": 0}\n{"text": "b", "label": 2}\n{"text": "c", "label": 3}\n{"text": "d", "label": 1}\n'
FOUR_LABELS_ONE_OUT = (4, 0, 3, 1)


@pytest.fixture
def read(tmp_path):
    def read(name, content=None, use="labels", size=3):
        if content is not None:
            (tmp_path / name.partition("#")[0]).write_bytes(content.encode() if isinstance(content, str) else content)
        return tally_of(Request.parse(str(tmp_path / name)), use, size)

    return read


def summary(tally):
    return tally.count, tally.lowest, tally.highest, tally.out_of_range


@pytest.mark.parametrize("column", ["", "#label", "#LABEL", "#2"])
@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.replace("good", "très").encode("cp1252"),
        gzip.compress(CLEAN.encode(), mtime=0),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,\n"),
        CLEAN.replace("text,label", "Text, Label "),
        CLEAN.replace("bad,3\n", "bad,3.0\ntext,label\n"),
        CLEAN.replace("good", '"two\nlines, 7"'),
        CLEAN + "Total,6\n",
        CLEAN.replace("fine", "total").replace("bad", "b\0ad"),
        "Reviews of 2024\n\n" + CLEAN,
        "Label,\nExported,2024\n,\n" + CLEAN,
        "# made by export.py, version 2\n" + CLEAN,
        "text;label\ngood;0\nso, so;2,0\nbad;3\nfine;1\n",
        "sep=;\ntext;label\ngood;0\nso, so;2\nbad;3\nfine;1\n",
        'text\tlabel\n"good\t0\nso, so"\t2\nbad\t"3"\nfine\t1\n',
        'text\tlabel\n"go\tod"\t0\n"so\nso"\t2\nbad\t3\nfine\t1\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, content, column):
    assert summary(read("data.csv" + column, content)) == FOUR_LABELS_ONE_OUT


@pytest.mark.parametrize("name", ["y.csv", "y.txt"])
@pytest.mark.parametrize("content", ["0\n2\n3\n1", "label\n0\n2\n3\n1\n", "My labels\n\nanswer\n0\n2\n\n3\n1\n"])
def test_one_column_needs_no_name(read, name, content):
    assert summary(read(name, content)) == FOUR_LABELS_ONE_OUT


@pytest.mark.parametrize("field", ["", "#label", "#Label"])
@pytest.mark.parametrize(
    "content",
    [
        RECORDS,
        RECORDS.encode("utf-16"),
        RECORDS.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        RECORDS.replace('"label": 3', '"LABEL": "3"').replace("2", "2.0"),
        RECORDS + '{"text": "unlabelled"}\n{"label": null}\n',
        "Training set\n" + RECORDS,
        RECORDS.replace(", ", ",\n  "),
        json.dumps([json.loads(line) for line in RECORDS.splitlines()], indent=2),
    ],
)
def test_records_read_the_same_however_they_were_saved(read, content, field):
    assert summary(read("data.jsonl" + field, content)) == FOUR_LABELS_ONE_OUT


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'input_ids,n\n"[0, 2]",9\n3 1,9\n'),
        ("a.csv", 'input_ids,n\n"tensor([0, 2, 3, 1])",9\n'),
        ("a.jsonl", '{"input_ids": [[0, 2], [3]], "n": 9}\n{"input_ids": [1], "n": 9}\n'),
        ("a.jsonl#x.ids", '{"x": {"ids": [0, 2, 3, 1]}}\n'),
        ("a.jsonl", "[0, 2]\n[3, 1]\n"),
        ("a.txt", "0 2\n3 1\n"),
    ],
)
def test_a_row_may_hold_a_list(read, name, content):
    assert summary(read(name, content, "ids")) == FOUR_LABELS_ONE_OUT


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.csv", "a,b\n1,2\n", "not clear which column"),
        ("a.csv#lable", CLEAN, "Did you mean: 'label'"),
        ("a.csv#LABEL", "label,Label\n1,2\n", "ambiguous"),
        ("a.csv#label", "1,2\n3,4\n", "no header row"),
        ("a.csv", "x;label\na;1\nb;1.000\n", "a.csv:3: '1.000' is ambiguous"),
        ("a.csv", "x,label\na,1\nb,cat\n", "a.csv:3: 'cat' is not an index"),
        ("a.csv", "x,label\na,cat\nb,1\n", "a.csv:2: 'cat' is not an index"),
        ("a.csv#2", "x,label\na,cat\nb,1\n", "a.csv:2: 'cat' is not an index"),
        ("a.csv", "x,label\na,1\nb,1.5\n", "a.csv:3: '1.5' is not an index"),
        ("a.csv", "x,label\na,1\nb,2,1\nc,1\n", "a.csv:3: this row has 3 cells"),
        ("a.csv", 'label,x\n1,a\n2,"b\n7,c\n', "a.csv:3: a quote"),
        ("a.csv", "x,label\na,1\nb,(100)\n", "a.csv:3: '(100)' is ambiguous"),
        ("a.csv", "x,label\n", "holds no labels"),
        ("a.csv", "", "holds no rows"),
        ("a.csv", gzip.compress(CLEAN.encode(), mtime=0)[:-9], "gzip"),
        ("a.jsonl", RECORDS + '{"label": 1', "a.jsonl:5: this is not valid JSON"),
        ("a.jsonl", RECORDS + '{"label": true}', "a.jsonl:5: True is not an index"),
        ("a.jsonl#lable", RECORDS, "Did you mean: 'label'"),
        ("a.json", '{"added_tokens": [], "model": 3}', "not laid out as in a tokenizer.json"),
        ("a.parquet", b"PAR1\x15\x00\x15\x08\x00\x00", "this kind of file"),
        ("a.npy", b"\x93NUMPY\x01\x00\x04\x00{'a\n", "header is damaged"),
    ],
)
def test_what_cannot_be_read_for_certain_is_refused_with_its_cause(read, name, content, words):
    with pytest.raises(CkptError) as caught:
        read(name, content)
    assert words in str(caught.value)
    assert caught.value.hint


def test_a_stray_has_the_line_that_an_editor_shows(read):
    assert read("a.csv", "Title\n\n" + CLEAN.replace("good", '"a\nb"')).examples == [OutOfRange(3, 7)]


def test_a_tokenizer_counts_its_added_tokens(read):
    tokenizer = {
        "added_tokens": [{"id": 0, "content": "[PAD]"}, {"id": 3, "content": "<new>"}],
        "model": {"vocab": {"[PAD]": 0, "a": 1, "b": 2}},
    }
    tally = read("tokenizer.json", json.dumps(tokenizer, indent=2), "ids")
    assert (summary(tally), tally.only_added, tally.examples) == (
        FOUR_LABELS_ONE_OUT,
        True,
        [OutOfRange(3, 8, "'<new>'")],
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.json", '{"model": {"type": "Unigram", "vocab": [["a", 0.0], ["b", -1], ["c", -2], ["d", -3]]}}'),
        ("t.json", '{"padding": {"pad_id": 3, "pad_token": "_"}, "model": {"vocab": {"a": 0, "b": 1, "c": 2}}}'),
        ("vocab.json", '{"ids": 0, "model": 1, "added_tokens": 2, "d": 3}'),
        ("vocab.txt", "[PAD]\n{\n\u2028\n7\n\n"),
        ("vocab.txt", "[\n7\n8\n9\n"),
        ("vocab.txt", "a\r\n\r\nb\r\nc".encode("utf-16")),
        ("classes.txt", "cat\ndog\nsea lion\nowl\n"),
    ],
)
def test_each_entry_of_a_vocabulary_is_one_index(read, name, content):
    assert summary(read(name, content, "ids")) == FOUR_LABELS_ONE_OUT


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<i8", ">i2", "i1", "<f4"])
def test_an_array_gives_its_strays_by_position(read, tmp_path, dtype, order):
    np.save(tmp_path / "y.npy", np.array([[0, 1, 7], [-100, 2, 2]], dtype, order=order))
    tally = read("y.npy")
    assert summary(tally) == (6, -100, 7, 2)
    assert set(tally.examples) == {OutOfRange(7, None, "at [0, 2]"), OutOfRange(-100, None, "at [1, 0]")}


@pytest.mark.parametrize("array", [np.array([0.5]), np.array([np.nan]), np.array(["a"]), np.array([{}], object)])
def test_an_array_of_anything_but_whole_numbers_is_refused(read, tmp_path, array):
    np.save(tmp_path / "y.npy", array)
    with pytest.raises(CkptError, match=r"not (an index|indices)"):
        read("y.npy")


@pytest.mark.parametrize("name", ["y.npy", "y.jsonl"])
def test_one_hot_rows_do_not_pass_against_a_narrower_layer(read, tmp_path, name):
    def save(rows):
        np.save(tmp_path / "y.npy", rows)
        (tmp_path / "y.jsonl").write_text("".join(json.dumps({"label": row}) + "\n" for row in rows.tolist()))

    save(np.eye(5, dtype=int))
    assert summary(read(name, size=5)) == (25, 0, 1, 0)
    with pytest.raises(CkptError, match="one-hot over 5 classes"):
        read(name, size=3)
    save(np.tri(5, dtype=int))
    assert summary(read(name, size=3)) == (25, 0, 1, 0)


@pytest.mark.parametrize("dtype", [np.int64, np.uint8, np.float16])
def test_a_tensor_is_picked_by_name(read, tmp_path, dtype):
    save_file({"x": np.ones(2, np.float32), "labels": np.array([0, 2, 3, 1], dtype)}, tmp_path / "d.safetensors")
    assert summary(read("d.safetensors")) == FOUR_LABELS_ONE_OUT
    assert summary(read("d.safetensors#x")) == (2, 1, 1, 0)


def test_a_large_file_is_streamed(read, tmp_path):
    (tmp_path / "big.csv").write_text("text,label\n" + f"{'word ' * 200},5\n" * 10_000)
    tracemalloc.start()
    tally = read("big.csv")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (tally.out_of_range, len(tally.examples)) == (10_000, 5)
    assert peak < 2_000_000


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("head=data/a.csv#y", ("head", "data/a.csv", "y")),
        ("runs/lr=3/a.csv", (None, "runs/lr=3/a.csv", None)),
        ("https://example.invalid/a.csv?k=v#y", (None, "https://example.invalid/a.csv?k=v", "y")),
        ("k=1#2.csv", (None, "k=1#2.csv", None)),
        ("k=1#2.csv#y", (None, "k=1#2.csv", "y")),
    ],
)
def test_a_request_is_split_without_cutting_a_real_name(tmp_path, text, parts):
    (tmp_path / "k=1#2.csv").touch()
    assert Request.parse(text, str(tmp_path)) == parts


@pytest.mark.parametrize(
    ("name", "content", "use", "expected"),
    [
        ("a.csv#1", "7,cat\n1,y\n1,n\n", "labels", (3, 1, 7, 1)),
        ("a.csv#2", "class,7\nb,1\n", "labels", (2, 1, 7, 1)),
        ("train.txt", "a.jpg 0\nb c.jpg 7\n\nd.jpg 0\ne.jpg 1", "labels", (4, 0, 7, 1)),
        ("labels.txt", "0 cat\n1 guinea pig\n7 eel\n", "labels", (3, 0, 7, 1)),
        ("labels.txt", "Class 1\nClass 2\nClass 3\n", "labels", (3, 0, 2, 0)),
        ("labels.txt", "label\n7\n", "labels", (1, 7, 7, 1)),
        ("tokens.txt", "a 0\nb 1\nc 9\n", "ids", (3, 0, 9, 1)),
        ("vocab.txt", "a\t0\nb\t1\nc\t9\n", "ids", (3, 0, 9, 1)),
        ("vocab.txt", "the 900\nof 700\na 20\n", "ids", (3, 0, 2, 0)),
        ("vocab.txt", "0\n1\n9\n", "ids", (3, 0, 2, 0)),
        ("classes.json", '["cat", "dog", "eel", "fox"]', "labels", (4, 0, 3, 1)),
        ("classes.json", '{"0": "cat", "3": "fox"}', "labels", (2, 0, 3, 1)),
        ("labels.json", '["2", "1"]', "labels", (2, 1, 2, 0)),
        ("one.jsonl", '{"label": 0, "row": 1, "length": 80}', "labels", (1, 0, 0, 0)),
        ("config.json", '{"vocab_size": 3, "hidden": 64}', "ids", (3, 0, 2, 0)),
        ("config.json#vocab_size", '{"vocab_size": 4, "act": "gelu"}', "ids", (4, 0, 3, 1)),
    ],
)
def test_lists_that_look_alike_are_each_read_for_what_they_mean(read, name, content, use, expected):
    assert summary(read(name, content, use)) == expected

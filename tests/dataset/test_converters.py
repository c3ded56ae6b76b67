"""The converters to MindRecord, and graphs in it."""

import io
import struct

import numpy as np
import pytest
from PIL import Image
from sample_files import picture, put, write_mindrecord

from sorus.dataset import GraphData, OutputFormat, SamplingStrategy
from sorus.mindrecord import Cifar10ToMR, FileReader, ImageNetToMR, MnistToMR


def read(path):
    return list(FileReader(path).get_next())


def cifar_batch(colour, label):
    """One image of one colour, pickled as Python 2 did."""
    pixels = np.repeat(np.uint8(colour), 1024).tobytes()
    return (
        b"\x80\x02}(U\x04datacnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\n"
        b"K\x00\x85U\x01b\x87R(K\x01K\x01M\x00\x0c\x86cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R"
        b"(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb\x89T"
        + struct.pack("<I", len(pixels))
        + pixels
        + b"tbU\x06labels]K%cau." % label
    )


def test_cifar_is_converted_without_running_its_pickles(tmp_path):
    for name, label in {"data_batch_1": 4, "data_batch_2": 5, "test_batch": 6}.items():
        put(tmp_path / name, cifar_batch([200, 100, 0], label))
    Cifar10ToMR(tmp_path, tmp_path / "r").transform(["label"])
    rows = read(tmp_path / "r") + read(tmp_path / "r_test")
    assert [(row["id"], row["label"]) for row in rows] == [(0, 4), (1, 5), (0, 6)]
    pixel = Image.open(io.BytesIO(rows[0]["data"])).getpixel((9, 9))
    np.testing.assert_allclose(pixel, [200, 100, 0], atol=2)
    put(tmp_path / "data_batch_2", b"cbuiltins\nprint\n)R.")
    with pytest.raises(RuntimeError, match=r"data_batch_2' cannot be read: it names builtins"):
        Cifar10ToMR(tmp_path, tmp_path / "s").transform()
    assert not list(tmp_path.glob("s*"))


def test_mnist_and_imagenet(folder, tmp_path):
    MnistToMR(folder, tmp_path / "m").transform()
    assert [row["label"] for row in read(tmp_path / "m_test.mindrecord")] == [200, 201, 202]
    picture(tmp_path / "n01/a.JPEG", 1)
    put(tmp_path / "n01/notes.txt", "")
    put(tmp_path / "map", "n01 7\r\n")
    ImageNetToMR(tmp_path / "map", tmp_path, tmp_path / "i").transform()
    [row] = read(tmp_path / "i")
    assert (row["label"], row["image"]) == (7, (tmp_path / "n01/a.JPEG").read_bytes())


@pytest.fixture
def graph(tmp_path):
    """Node 1 leads to 2 and 3, and 2 back to 1. Node 4 has another type, and no feature."""

    def row(attribute, number, ends=(0, 0), kind=0, weight=1.0, features=(-1,)):
        ids = {"first_id": number, "second_id": ends[0], "third_id": ends[1], "type": kind}
        values = {"node_feature_index": features, "node_feature_1": [number, 9]}
        return ids | values | {"attribute": attribute, "weight": weight, "edge_feature_index": [-1]}

    rows = [row("e", 10, (1, 2), weight=0.0), row("e", 11, (1, 3)), row("e", 12, (2, 1))]
    rows += [row("n", number, features=[1]) for number in (1, 2, 3)] + [row("n", 4, kind=1)]
    types = {int: {"type": "int64"}, str: {"type": "string"}, float: {"type": "float32"}}
    fields = {k: types.get(type(v), {"type": "int32", "shape": [-1]}) for k, v in rows[0].items()}
    write_mindrecord(tmp_path / "g", rows, 1, fields)
    return GraphData(tmp_path / "g")


def test_a_graph_answers_questions(graph):
    nodes = graph.get_all_nodes(0)
    assert graph.graph_info()["node_num"] == {0: 3, 1: 1}
    assert graph.get_all_neighbors(nodes, 0).tolist() == [[1, 2, 3], [2, 1, -1], [3, -1, -1]]
    offsets, neighbors = graph.get_all_neighbors(nodes, 0, OutputFormat.CSR)
    assert (offsets.tolist(), neighbors.tolist()) == ([0, 2, 3], [2, 3, 1])
    assert graph.get_nodes_from_edges(graph.get_all_edges(0)).tolist() == [[1, 2], [1, 3], [2, 1]]
    assert graph.get_edges_from_nodes([(2, 1), (3, 1)]).tolist() == [12, -1]
    assert graph.get_node_feature([2, 4, -1], [1])[0].tolist() == [[2, 9], [0, 0], [0, 0]]
    with pytest.raises(RuntimeError, match="no node 8"):
        graph.get_all_neighbors([8], 0)


def test_a_graph_is_sampled(graph):
    [[start, *sampled]] = graph.get_sampled_neighbors([2], [1, 4], [0, 0]).tolist()
    assert (start, sorted(sampled)) == (2, [1, 2, 2, 3, 3])
    weighted = graph.get_sampled_neighbors([1], [3], [0], SamplingStrategy.EDGE_WEIGHT)
    assert weighted.tolist() == [[1, 3, 3, 3]]
    assert graph.get_neg_sampled_neighbors([1, 2], 2, 0).tolist() == [[1, -1, -1], [2, 3, 3]]
    assert graph.random_walk([2], [0, 0, 0], 1e12, 1, 0).tolist() == [[2, 1, 3, 0]]

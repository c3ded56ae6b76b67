import pytest
from networks import Net, Scale, names

from sorus import Tensor, nn


def factors(cells):
    return [cell.w.asnumpy()[0] for cell in cells]


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda a, b: nn.SequentialCell(a, b), ["0.w", "1.w"]),
        (lambda a, b: nn.SequentialCell([a, b]), ["0.w", "1.w"]),
        (lambda a, b: nn.SequentialCell(a).append(b), ["0.w", "1.w"]),
        (lambda a, b: nn.SequentialCell(nn.SequentialCell(a, b)), ["0.0.w", "0.1.w"]),
        (lambda a, b: nn.SequentialCell({"x": a, "y": b}), ["x.w", "y.w"]),
    ],
)
def test_a_sequence_chains_its_cells(make, expected):
    sequence = make(Scale(2.0), Scale(3.0))
    assert names(sequence) == expected
    assert sequence(Tensor([1.0, 2.0])).asnumpy().tolist() == [6, 12]


def test_a_repeated_cell_runs_each_time():
    sequence = nn.SequentialCell([Scale(2.0)] * 3)
    assert (len(sequence), len(sequence.trainable_params())) == (3, 1)
    assert sequence(Tensor(1.0)).asnumpy().tolist() == [8, 8]


def test_a_named_cell_can_be_replaced_as_an_attribute():
    sequence = nn.SequentialCell({"x": Scale(2.0), "y": Scale(3.0)})
    sequence.x = Scale(5.0)
    assert factors(sequence) == [5, 3]


@pytest.mark.parametrize("kind", [nn.SequentialCell, nn.CellList])
def test_editing_keeps_names_in_step(kind):
    net = Net(s=kind([Scale(1.0), Scale(2.0), Scale(3.0)]))
    net.s.append(Scale(4.0))
    net.s[-2] = Scale(5.0)
    del net.s[0]
    assert factors(net.s) == [2, 5, 4]
    assert factors(net.s[1:]) == [5, 4]
    assert names(net) == ["s.0.w", "s.1.w", "s.2.w"]
    del net.s[:]
    assert not net.s


def test_a_container_attached_while_empty_knows_no_prefix():
    net = Net(s=nn.CellList())
    net.s.append(Scale())
    assert names(net) == ["0.w"]
    assert names(Net(top=net)) == ["top.s.0.w"]


def test_a_list_grows_like_a_list():
    cells = nn.CellList([Scale(1.0)])
    cells += [Scale(2.0)]
    cells.insert(-1, Scale(3.0))
    assert factors(cells) == [1, 3, 2]
    assert factors(reversed(cells)) == [2, 3, 1]
    assert names(cells) == ["0.w", "1.w", "2.w"]
    assert names(nn.CellList([Scale()], auto_prefix=False)) == ["w"]


def test_a_dict_behaves_like_a_dict():
    net = Net(d=nn.CellDict({"a": Scale(1.0)}))
    net.d.update([("b", Scale(2.0)), ("c", Scale(3.0))])
    net.d["a"] = Scale(4.0)
    assert factors([net.d.pop("b"), *net.d.values()]) == [2, 4, 3]
    assert (list(net.d), "b" in net.d, len(net.d)) == (["a", "c"], False, 2)
    assert names(net) == ["d.a.w", "d.c.w"]
    net.d.clear()
    assert names(net) == []


@pytest.mark.parametrize(
    ("mistake", "kind", "text"),
    [
        (lambda: nn.SequentialCell(Scale), TypeError, r"instance: Scale\("),
        (lambda: nn.SequentialCell(Scale(), [Scale()]), TypeError, "unpack"),
        (lambda: nn.SequentialCell([Scale(), None]), TypeError, "leave it out"),
        (lambda: nn.SequentialCell(Scale())[1], IndexError, "Index 1.*1 Cells"),
        (lambda: nn.SequentialCell(Scale())["w"], TypeError, "integer"),
        (lambda: nn.CellList(Scale()), TypeError, "in a list"),
        (lambda: nn.CellList([Scale()])(1), NotImplementedError, "SequentialCell"),
        (lambda: nn.CellDict({"a": Scale()})["b"], KeyError, "has no key"),
        (lambda: nn.CellDict({"keys": Scale()}), KeyError, "another name"),
        (lambda: nn.CellDict([Scale()]), TypeError, "pairs"),
    ],
)
def test_mistakes_are_explained(mistake, kind, text):
    with pytest.raises(kind, match=text):
        mistake()


def test_appended_cells_get_the_names_that_checkpoints_hold():
    class Stage(nn.Cell):
        def __init__(self):
            super().__init__()
            self.blocks = nn.CellList([nn.Dense(1, 1, has_bias=False)])

    stages = nn.CellList()
    for _ in range(3):
        stages.append(Stage())
    assert [parameter.name for parameter in stages.get_parameters()] == [
        "0.blocks.0.weight",
        "0.blocks.1.blocks.0.weight",
        "0.blocks.2.blocks.0.weight",
    ]

"""Names, order and printing of Cells, and the spread of initializers, against MindSpore."""

import json

import numpy as np
import pytest

pytestmark = pytest.mark.crosscheck

# Each leaves a Cell in `n`.
NETWORKS = [
    "n = leaf()",
    "n = Net(b=Net(a=leaf()), w=p())",
    "n = Net(False, a=Net(z=leaf()), w=p())",
    "n = Net(b=Net(False, a=leaf()))",
    "n = Net(a=None, b=leaf()); n.a = leaf()",
    "n = Net(a=leaf(), b=leaf()); n.a = leaf()",
    "n = Net(a=leaf(), b=leaf()); del n.a",
    "n = leaf(); n.w = None",
    "n = Net(b=Net(a=leaf())); n.b.a.w = p()",
    "n = Net(b=Net(a=leaf())); n.b.a = leaf()",
    "n = Net(b=Net(a=leaf())); Net(q=n.b.a)",
    "a = leaf(); n = Net(x=a, y=a)",
    "w = p(); n = Net(x=Net(w=w), y=Net(v=w))",
    "n = Net(a=[p(), p()], b=[leaf()], c={'k': p()})",
    "n = Net(a=ms.ParameterTuple([p(), p('k')]), b=ms.ParameterTuple([p()]))",
    "n = Net(b=Net(a=ms.ParameterTuple([p(), p('k')])))",
    "n = leaf(); n.insert_child_to_cell('k', leaf()); n.insert_param_to_cell('z', p())",
    "n = Net(a=leaf(), w=p('k')); n.update_parameters_name('x.', False)",
    "n = Net(a=leaf()); n.update_parameters_name('x_')",
    "n = Net(a=leaf()); n._cells['a'] = Net(z=p())",
    "n = Net(s=Seq(leaf(), Net(), Seq([leaf()])))",
    "n = Net(s=Seq(leaf())); n.s.append(leaf())",
    "n = Net(s=Seq()); n.s.append(leaf())",
    "n = Net(s=Seq(Net())); n.s.append(leaf())",
    "n = Net(s=Seq(leaf(), leaf(), Net(z=p()))); n.s[0] = Net(y=p()); del n.s[1]",
    "n = Net(s=Seq(leaf(), leaf(), Net(z=p()))[1:])",
    "n = Seq(OrderedDict(a=leaf(), b=leaf(), c=leaf())); n.append(leaf()); del n[0]",
    "n = Net(s=nn.CellList()); n.s.extend([leaf(), Net(y=p())]); n.s.insert(0, Net(z=p()))",
    "n = Net(s=nn.CellList([leaf()])); n.s.append(Net(z=p())); del n.s[0]",
    "n = Net(s=nn.CellList([leaf(), leaf(), Net(z=p())])[1:])",
    "n = nn.CellList([leaf(), Net(z=p())], auto_prefix=False)",
    "n = Net(d=nn.CellDict({'a': leaf(), 'c': leaf()})); n.d['b'] = leaf(); n.d.pop('c')",
    "n = copy.deepcopy(Net(a=leaf(), s=Seq(leaf())))",
    "a = Net(a=leaf()); n = Net(False, net=a, opt=nn.Adam(a.trainable_params()))",
    "a = Net(a=leaf()); n = Net(net=a, opt=nn.SGD(a.trainable_params()))",
]

NAMES = """
import copy, json, sys
from collections import OrderedDict
import mindspore as ms
from mindspore import nn
from mindspore.nn import SequentialCell as Seq

class Net(nn.Cell):
    def __init__(self, auto_prefix=True, **members):
        super().__init__(auto_prefix)
        for name, member in members.items():
            setattr(self, name, member)

    def extend_repr(self):
        return "leaf" if hasattr(self, "w") else ""

p = lambda name=None: ms.Parameter(ms.Tensor([1.0, 2.0]), name=name)
leaf = lambda: Net(w=p(), c=p("custom"))
results = []
for source in sys.argv[1:]:
    exec(source)
    results.append({
        "parameters": [(path, repr(value)) for path, value in n.parameters_and_names()],
        "state": list(n.state_dict()),
        "cells": [path for path, _ in n.cells_and_names()],
        "text": str(n),
    })
print(json.dumps(results))
"""

INITIALIZERS = [
    "Uniform()",
    "Normal(0.5, 2.0)",
    "TruncatedNormal()",
    "TruncatedNormal(1.0, 1.0, -1.0, 2.0)",
    "XavierUniform(2)",
    "XavierNormal()",
    "HeUniform(5 ** 0.5)",
    "HeNormal(mode='fan_out', nonlinearity='tanh')",
    "VarianceScaling(2, 'fan_avg', 'uniform')",
    "VarianceScaling(2, 'fan_out', 'untruncated_normal')",
    "Orthogonal(2.0)",
]

QUANTILES = """
import sys
import numpy as np
import mindspore as ms
from mindspore.common.initializer import *

ms.set_seed(1)
draws = [initializer(eval(source), (200, 100, 2, 2)).asnumpy() for source in sys.argv[1:]]
print([np.quantile(draw, [0.02, 0.25, 0.5, 0.75, 0.98]).tolist() for draw in draws])
"""


def both(in_sorus, in_mindspore, program, cases):
    results = (json.loads(run(program, *cases)) for run in (in_sorus, in_mindspore))
    return zip(cases, *results, strict=True)


def test_names_order_and_printing(in_sorus, in_mindspore):
    results = both(in_sorus, in_mindspore, NAMES, NETWORKS)
    assert not [(source, ours, theirs) for source, ours, theirs in results if ours != theirs]


def test_initializers_have_the_same_distributions(in_sorus, in_mindspore):
    for source, ours, theirs in both(in_sorus, in_mindspore, QUANTILES, INITIALIZERS):
        np.testing.assert_allclose(ours, theirs, atol=0.02 * np.ptp(theirs), err_msg=source)

import pytest

from sorus import Parameter, Tensor, boost, nn


def test_accumulation_updates_with_the_mean_of_every_few_gradients():
    weight = Parameter(Tensor([0.0]), "weight")
    step = boost.GradientAccumulation(2, nn.SGD([weight], 1.0))
    seen = []
    for grad in (1.0, 3.0, 10.0, 30.0):
        assert step(Tensor(7.0), (Tensor([grad]),)).item() == 7
        seen.append(weight.item())
    assert seen == [0, -2, -2, -22]


def test_a_subclass_may_replace_the_setter_of_target():
    class Custom(nn.SGD):
        @nn.Optimizer.target.setter
        def target(self, value):
            self._set_base_target(value)

    optimizer = Custom([Parameter(Tensor([0.0]), "weight")])
    optimizer.target = "Ascend"
    assert optimizer.target == "Ascend"
    with pytest.raises(ValueError, match="target"):
        optimizer.target = "TPU"

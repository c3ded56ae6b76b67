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


def test_a_subclass_may_reset_the_count_with_a_number():
    step = boost.GradientAccumulation(2, nn.SGD([Parameter(Tensor([0.0]), "weight")]))
    count = step._accumulation_step
    step._accumulation_step += 1
    step._accumulation_step = 0
    assert step._accumulation_step is count
    assert count.item() == 0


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


@pytest.mark.parametrize(("rate", "steps"), [(0.1, 0), ([0.1, 0.2, 0.3], 2)])
def test_a_subclass_may_count_its_steps_only_for_a_schedule(rate, steps):
    class Custom(nn.Optimizer):
        def construct(self, grads):
            self.get_lr()
            if self._is_dynamic_lr_or_weight_decay():
                self.assignadd(self.global_step, self.global_step_increase_tensor)

    optimizer = Custom(rate, [Parameter(Tensor([0.0]), "weight")])
    for _ in range(2):
        optimizer((Tensor([1.0]),))
    assert optimizer.global_step.item() == steps

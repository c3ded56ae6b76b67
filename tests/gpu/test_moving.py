"""Where a user's data lies: only work on the GPU, or a request by name, takes it there."""

import copy
import pickle
import threading

import numpy as np
import pytest

import sorus as ms
from sorus import nn, ops, runtime
from sorus.initializer import Normal, initializer


def test_a_tensor_goes_where_it_is_told():
    values = np.arange(6, dtype=np.float32).reshape(2, 3)
    there = ms.Tensor(values).T[::-1].move_to("GPU")
    back = there.move_to("CPU")
    assert (there.device, back.device) == ("GPU:0", "CPU")
    assert back.tolist() == values.T[::-1].tolist()
    assert ms.Tensor(1, device=there.device).device == "GPU:0"
    assert ms.Parameter(values, device="GPU").device == "GPU:0"


def test_offloading_frees_the_card_for_good():
    before = runtime.memory_allocated()
    made = [
        ops.ones(1000).move_to("CPU"),
        ms.Tensor(ops.ones(1000), device="CPU"),
        ms.Tensor(shape=[1000], init="ones", device="CPU"),
        ms.Parameter(ops.ones(1000), device="CPU"),
    ]
    for x in made:
        assert (x[1:] + 1).device == "GPU:0"
        assert (x * 2).tolist() == [2] * 1000
        assert x.device == "CPU"
    assert runtime.memory_allocated() == before


def test_an_offloaded_parameter_and_its_copies_stay_on_the_host():
    weight = ms.Parameter([1.0, 2.0], "weight", device="CPU")
    copies = [weight.clone(), weight.clone("ones"), copy.deepcopy(weight)]
    copies.append(pickle.loads(pickle.dumps(weight)))
    changes = [
        lambda p: p.set_data(ops.ones(2)),
        lambda p: p.set_data(ops.ones(3)),
        lambda p: p.set_dtype(ms.float64),
    ]
    for parameter in copies:
        for change in [lambda p: None, *changes]:
            change(parameter)
            assert ((parameter + 1).device, parameter.device) == ("GPU:0", "CPU")

    optimizer = nn.Momentum([weight], 0.25, 0.9)
    optimizer(ms.grad(lambda: weight * weight, None, optimizer.parameters)())
    assert (weight.tolist(), weight.device) == ([0.5, 1], "CPU")


def test_gradients_cross_in_both_directions():
    x = ms.Tensor([1.0, 2.0], device="CPU")
    gradient = ms.grad(lambda v: (v.move_to("GPU") ** 2).move_to("CPU").move_to("GPU") * 3)(x)
    assert gradient.tolist() == [6, 12]


def test_a_tensor_on_the_card_is_read_like_any_other():
    x = ops.arange(6).reshape(2, 3).T
    expected = np.arange(6).reshape(2, 3).T
    x.note = "kept"
    twin = copy.deepcopy(x)
    assert (twin.device, twin.note) == ("GPU:0", "kept")
    for read in (twin, copy.copy(x), pickle.loads(pickle.dumps(x)), ms.Tensor(list(x))):
        np.testing.assert_array_equal(np.array(read), expected)
    assert ms.Tensor([x[0, 1], x[2, 1]]).tolist() == [3, 5]
    assert (str(x), repr(x)) == (str(expected), repr(ms.Tensor(expected)))
    with pytest.raises(ValueError, match="without a copy"):
        x.__array__(copy=False)


def test_host_data_never_touches_the_card(gpu_log, tmp_path):
    x = ms.Tensor(np.ones((3, 4)))
    weight = ms.Parameter(x.T, "weight")
    made = [ms.Tensor(x, ms.float16), ms.Tensor([x, x]), copy.copy(x.T), copy.deepcopy(weight)]
    made += [pickle.loads(pickle.dumps(weight)), weight.set_data(x.T), x.move_to("CPU")]
    made += [initializer("orthogonal", (3, 4)), ms.Tensor(shape=[3], init="normal", device="CPU")]
    Normal()(np.zeros(3))
    repr(x.T)
    for is_async in (False, True):
        ms.save_checkpoint({"x": x.T}, tmp_path / "x", async_save=is_async)
        made += ms.load_checkpoint(tmp_path / "x.ckpt").values()
    assert {tensor.device for tensor in [x, weight, *made]} == {"CPU"}
    assert gpu_log.calls == []


def test_loading_leaves_the_dict_on_the_host_and_the_network_in_place(tmp_path):
    saved, loaded = nn.Dense(3, 2), nn.Dense(3, 2)
    loaded.bias = ms.Parameter(loaded.bias, "bias", device="CPU")
    ms.save_checkpoint(saved, tmp_path / "net")
    before = runtime.memory_allocated()
    values = ms.load_checkpoint(tmp_path / "net.ckpt", loaded)
    assert {value.device for value in values.values()} == {"CPU"}
    assert (loaded.weight.device, loaded.bias.device) == ("GPU:0", "CPU")
    assert loaded.weight.tolist() == saved.weight.tolist()
    assert runtime.memory_allocated() == before


@pytest.mark.parametrize("how", ["at once", "in the background", "from a thread"])
def test_a_checkpoint_holds_the_values_at_the_call(how, tmp_path):
    weight = ms.Parameter(ops.zeros((20, 30)), "weight")
    arguments = ({"weight": weight.T}, tmp_path / "net")
    with runtime.StreamCtx(runtime.Stream()):
        ops.assign(weight, weight + 1)  # still queued when the save begins
        if how == "from a thread":
            thread = threading.Thread(target=ms.save_checkpoint, args=arguments)
            thread.start()
            while thread.is_alive():
                (weight * 2).asnumpy()
        else:
            ms.save_checkpoint(*arguments, async_save=how == "in the background")
        ops.assign(weight, weight + 1)
    assert ms.load_checkpoint(tmp_path / "net.ckpt")["weight"].tolist() == [[1] * 20] * 30

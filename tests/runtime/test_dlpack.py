import gc
import weakref

import numpy as np
import pytest

import sorus as ms
from sorus import ops

NUMPY_2 = np.lib.NumpyVersion(np.__version__) >= "2.1.0"  # speaks version 1 of the protocol
LAYOUTS = {
    "whole": lambda x: x,
    "transposed": lambda x: x.T,
    "sliced": lambda x: x[1:, ::2],
    "one element": lambda x: x[1, 2, ...],
    "empty": lambda x: x[:0],
}


def grid():
    return np.arange(12, dtype=np.float32).reshape(3, 4)


@pytest.mark.parametrize("dtype", ms.dtype.all_types, ids=str)
def test_every_dtype_crosses_in_both_directions(dtype):
    x = ms.Tensor([0, 1, 1], dtype)
    again = ms.from_dlpack(x)
    assert again.dtype is dtype
    assert np.shares_memory(again.asnumpy(), x.asnumpy())
    if dtype is not ms.bfloat16:  # which NumPy lacks
        np.testing.assert_array_equal(np.from_dlpack(x), x.asnumpy(), strict=True)
        assert ms.from_dlpack(np.ones(2, x.asnumpy().dtype)).dtype is dtype


@pytest.mark.parametrize("view", LAYOUTS.values(), ids=LAYOUTS)
def test_numpy_sees_our_later_writes(view):
    x = ms.Tensor(grid())
    array = np.from_dlpack(view(x))
    (x * 2).asnumpy()  # on a GPU, this must not take the memory away
    x[...] = 7
    np.testing.assert_array_equal(array, view(np.full((3, 4), 7, np.float32)), strict=True)


@pytest.mark.parametrize("view", LAYOUTS.values(), ids=LAYOUTS)
def test_we_see_numpys_later_writes_and_it_ours(view):
    array = grid()
    x = ms.from_dlpack(view(array))
    array += 1
    np.testing.assert_array_equal((x * 2).asnumpy(), 2 * view(array))
    x[...] = -1
    assert (array == -1).sum() == x.size
    assert (view(array) == -1).all()


def test_memory_lives_as_long_as_its_last_user():
    array = grid()
    alive = weakref.ref(array)
    returned = np.from_dlpack(ms.from_dlpack(array)[1])
    del array
    gc.collect()
    assert returned.tolist() == [4, 5, 6, 7]
    assert alive() is not None
    del returned
    assert alive() is None


def test_a_write_by_the_consumer_leaves_the_gradient_right():
    def square_then_spoil(x):
        y = x * x
        ms.from_dlpack(x)[...] = 0
        return y

    assert ms.grad(square_then_spoil)(ms.Tensor([1.0, 2.0])).tolist() == [2, 4]


def test_a_capsule_serves_once():
    from sorus.utils.dlpack import from_dlpack, to_dlpack

    x = ops.arange(3)
    capsule = to_dlpack(x)
    from_dlpack(capsule)[0] = 9
    assert ms.Tensor.from_dlpack(x.to_dlpack()).tolist() == [9, 1, 2]
    with pytest.raises(ValueError, match="has been used"):
        from_dlpack(capsule)


def test_the_capsule_has_the_version_that_was_asked_for():
    x = ms.Tensor([1])
    assert '"dltensor"' in repr(x.__dlpack__())
    assert '"dltensor"' in repr(x.__dlpack__(max_version=(0, 8)))
    assert '"dltensor_versioned"' in repr(x.__dlpack__(max_version=(1, 0)))


def test_a_copy_is_made_when_asked_for():
    x = ms.Tensor(grid())
    copies = [ms.from_dlpack(x, copy=True), ms.from_dlpack(x.__dlpack__(copy=True))]
    x[...] = 0
    assert [copy.tolist() for copy in copies] == [grid().tolist()] * 2


def test_a_reversed_array_is_copied():
    array = grid()[::-1, ::-2]
    x = ms.from_dlpack(array)
    assert (x.tolist(), x.is_contiguous()) == (array.tolist(), True)
    with pytest.raises(BufferError, match="reversed"):
        ms.from_dlpack(array, copy=False)


@pytest.mark.skipif(not NUMPY_2, reason="NumPy cannot export a read-only array")
def test_a_read_only_array_is_never_written_to():
    array = grid()
    array.flags.writeable = False
    ms.from_dlpack(array)[...] = 0
    np.testing.assert_array_equal(array, grid())
    with pytest.raises(BufferError, match="read-only"):
        ms.from_dlpack(array, copy=False)


def test_a_producer_from_before_versions_is_understood():
    class Old:
        def __dlpack__(self, stream=None):
            return grid().__dlpack__()

        def __dlpack_device__(self):
            return 1, 0

    assert ms.from_dlpack(Old()).tolist() == grid().tolist()


def test_mistakes_are_explained():
    x = ms.Tensor([1.0])
    with pytest.raises(TypeError, match="not list"):
        ms.from_dlpack([1.0])
    with pytest.raises(TypeError, match="Expected a Tensor"):
        ms.to_dlpack(grid())
    with pytest.raises(ValueError, match="no streams"):
        x.__dlpack__(stream=1)
    with pytest.raises(BufferError, match=r"device \(8, 0\)"):
        x.__dlpack__(dl_device=(8, 0))
    with pytest.raises(ValueError, match="no multiple of 4"):
        ms.from_dlpack(np.zeros(9, np.uint8)[1:].view(np.float32))

"""See Note [One batch ahead]."""

import struct
import threading

import numpy as np
import pytest

import sorus as ms
from sorus import ops, runtime
from sorus.dataset import MnistDataset, transforms

BATCH = 8
IMAGES = np.random.default_rng(0).integers(0, 256, (5 * BATCH, 64, 64), dtype=np.uint8)
BATCH_BYTES = IMAGES[:BATCH].nbytes


@pytest.fixture
def rows(tmp_path):
    labels = np.arange(len(IMAGES), dtype=np.uint8)
    for name, array in (("images-idx3", IMAGES), ("labels-idx1", labels)):
        header = struct.pack(f">{1 + array.ndim}I", 0x800 + array.ndim, *array.shape)
        (tmp_path / f"train-{name}-ubyte").write_bytes(header + array.tobytes())
    ops.ones(2)  # as making a network would, this puts the GPU to work
    return MnistDataset(tmp_path, "train", shuffle=False)


def gated(batches, position):
    """Return the batches, an event set as the one at `position` is begun, and one to let it go."""
    reached, released = threading.Event(), threading.Event()

    def hold(labels):
        if labels[0] == position * BATCH:
            reached.set()
            assert released.wait(60)
        return labels

    return batches.map(hold, "label"), reached, released


def test_large_columns_arrive_on_the_card_with_the_right_values(rows):
    with runtime.StreamCtx(runtime.Stream()):
        results = [(images, images + 1, labels) for images, labels in rows.batch(BATCH)]
    assert {(images.device, labels.device) for images, _, labels in results} == {("GPU:0", "CPU")}
    np.testing.assert_array_equal(np.concatenate([r[1] for r in results])[..., 0], IMAGES + 1)


def test_the_next_batch_is_copied_beside_this_step(rows, gpu_log):
    batches, reached, released = gated(rows.batch(BATCH), 4)
    iterator = iter(batches)
    next(iterator)[0] + 1
    assert reached.wait(60)  # so all batches before that one are ready
    next(iterator)[0] + 1
    gpu_log.clear()
    images, _ = next(iterator)
    result = images + 1

    [upload], [launch] = gpu_log.uploads, gpu_log.launches
    assert upload.size == BATCH_BYTES
    assert upload.stream != launch.stream
    queued = gpu_log.of("cuStreamWaitEvent|cuMemcpy.*|cuLaunchKernel")
    assert [(call.function, call.stream) for call in queued] == [
        ("cuStreamWaitEvent", launch.stream),  # for this batch, before the next joins the queue
        ("cuStreamWaitEvent", upload.stream),  # for the last step, whose memory it may reuse
        (upload.function, upload.stream),
        (launch.function, launch.stream),
    ]
    assert not gpu_log.of(".*Synchronize")

    gpu_log.clear()
    later, _ = next(iterator)  # returns although the batch after it is not ready
    assert not gpu_log.uploads
    released.set()
    last, _ = next(iterator)
    assert len(gpu_log.uploads) == 1
    np.testing.assert_array_equal(np.concatenate([result - 1, later, last])[..., 0], IMAGES[16:])


def test_a_dropped_iterator_gives_its_batch_back(rows):
    batches, reached, released = gated(rows.batch(BATCH), 4)
    before = runtime.memory_allocated()
    iterator = iter(batches)
    next(iterator)
    assert reached.wait(60)
    next(iterator)
    assert runtime.memory_allocated() == before + BATCH_BYTES
    released.set()
    del iterator
    assert runtime.memory_allocated() == before


def test_without_room_a_batch_waits_on_the_host(rows, monkeypatch):
    large = rows.batch(BATCH).map(lambda images: np.tile(images, 2048), "image").take(2)
    runtime.empty_cache()
    monkeypatch.setattr(ms._core.gpu.settings, "memory_limit", runtime.memory_reserved())
    assert [images.device for images, _ in large] == ["CPU", "CPU"]


def test_pipelines_and_transforms_work_on_the_cpu(rows, gpu_log):
    def double(image):
        return ms.Tensor(image) * ops.full((1,), 2, dtype=ms.uint8)

    gpu_log.clear()
    iterator = rows.map(double).batch(BATCH).create_tuple_iterator(output_numpy=True)
    np.testing.assert_array_equal(np.concatenate([row[0] for row in iterator])[..., 0], IMAGES * 2)
    assert transforms.Compose([transforms.TypeCast(ms.uint8), double])(IMAGES[0]).device == "CPU"
    assert gpu_log.calls == []


def test_memory_that_rows_share_never_moves(rows):
    for position, (image, _) in enumerate(rows.take(20)):
        np.testing.assert_array_equal((image + 1).asnumpy()[..., 0], IMAGES[position] + 1)
        assert image.device == "CPU"
    _, labels = next(iter(rows.batch(BATCH)))
    labels + 1
    assert labels.device == "GPU:0"


def test_reading_data_alone_does_not_start_the_driver(rows, under_standin):
    source = """
        import standin
        from sorus.dataset import MnistDataset
        log = standin.Log()
        print({images.device for images, _ in MnistDataset(".", "train").batch(8)}, log.calls)
    """
    result = under_standin(source)
    assert result.stdout == "{'CPU'} []\n", result.stderr

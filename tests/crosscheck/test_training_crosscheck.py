"""Model, its callbacks and the metrics print what they print in MindSpore."""

import re

import numpy as np
import pytest

pytestmark = pytest.mark.crosscheck

RUNS = """
import os, tempfile
import numpy as np
import mindspore as ms
from mindspore import nn, train

def data(count):
    rng = np.random.default_rng(count)
    x, y = rng.normal(size=(count, 4, 4)), rng.integers(0, 3, (count, 4))
    return ms.dataset.NumpySlicesDataset((x.astype("float32"), y.astype("int32")), shuffle=False)

def model(**options):
    net = nn.Dense(4, 3, ms.Tensor(np.arange(12).reshape(3, 4) % 5 / 9, ms.float32), "zeros")
    optimizer = nn.Momentum(net.trainable_params(), 0.1, 0.9, loss_scale=8.0 if options else 1.0)
    metrics = {"acc": train.Accuracy(), "loss": train.Loss()}
    return ms.Model(net, nn.CrossEntropyLoss(), optimizer, metrics, **options)

def tell(name):
    def hook(self, context):
        state = context.original_args()
        keys = "mode cur_epoch_num cur_step_num batch_num epoch_num metrics".split()
        print(name, [state.get(key) for key in keys])
    return hook

points = "begin epoch_begin step_begin step_end epoch_end end".split()
names = [f"on_{mode}_{point}" for mode in ("train", "eval") for point in points]
trace = type("Trace", (train.Callback,), {name: tell(name) for name in names})()
model().train(4, data(3), [trace, train.LossMonitor(2)], initial_epoch=2)
model().fit(3, data(3), data(2), [1, 3], [trace, train.LossMonitor()])
print(model().eval(data(2), [trace, train.LossMonitor()]))
fixed = ms.FixedLossScaleManager(8.0, False)
model(loss_scale_manager=fixed).train(1, data(3), train.LossMonitor())
halving = train.LearningRateScheduler(lambda rate, step: rate / 2 if step % 2 else rate)
model().train(2, data(3), [halving, train.LossMonitor()])
for callback in (
    train.EarlyStopping("acc", patience=2, verbose=True, restore_best_weights=True),
    train.EarlyStopping("loss", 0.2, 1, True),
    train.ReduceLROnPlateau("acc", 0.5, 1, True, cooldown=2, min_lr=0.03),
):
    history = train.History()
    model().fit(6, data(3), data(2), 1, [callback, history])
    print(history.epoch, {k: [float(v) for v in vs] for k, vs in history.history.items()})
folder = tempfile.mkdtemp()
for _ in range(2):
    config = train.CheckpointConfig(2, 0, 3, append_info=["epoch_num", {"step_num": 5}])
    saver = train.ModelCheckpoint("a", folder, config)
    model().train(3, data(3), saver)
    saved = ms.load_checkpoint(saver.latest_ckpt_file_name)
    print(sorted(os.listdir(folder)), sorted((k, v.asnumpy().tolist()) for k, v in saved.items()))
"""

METRICS = """
import numpy as np
from mindspore import train as t

rng = np.random.default_rng(0)
def batches(make):
    return [make(), make()]
def bits(*shape):
    return rng.integers(0, 2, shape).astype("float32")
scored = batches(lambda: (rng.random((24, 6)), rng.permutation(24) % 6))
hot = [(x, np.eye(6)[y]) for x, y in scored]
multi = batches(lambda: (bits(9, 3), bits(9, 3)))
masks = batches(lambda: (bits(2, 3, 5, 5), bits(2, 3, 5, 5)))
reals = batches(lambda: (rng.random((5, 3)), rng.random((5, 3))))
maps = [(np.pad(rng.integers(0, 4, (9, 8)), 1), np.pad(rng.integers(0, 4, (9, 8)), 1), 1)]
words = [(["a b c d e f".split()], [["a b c d f e g".split(), "b c d e x".split() * 2]])]
cases = [(t.get_metric_fn(n), scored) for n in "acc F1 precision recall top_5_accuracy".split()]
cases += [(t.get_metric_fn(n), hot) for n in "acc F1 precision recall top_1_accuracy".split()]
cases += [(kind("multilabel"), multi) for kind in (t.Accuracy, t.Precision, t.Recall)]
cases += [(t.Fbeta(2), scored), (t.Perplexity(), scored), (t.Perplexity(2), scored)]
cases += [(t.MAE(), reals), (t.MSE(), reals), (t.Dice(), reals)]
cases += [(t.ROC(pos_label=1), [(rng.random(9).round(1), bits(9))])]
cases += [(t.ConfusionMatrix(6, n), scored) for n in ("no_norm", "target", "prediction", "all")]
cases += [(t.BleuScore(3, smooth), words) for smooth in (False, True)]
cases += [(t.CosineSimilarity(*o), [reals[0][:1]]) for o in ((), ("dot", "mean", False))]
for name in ("tpr", "f1 score", "mcc", "ba", "fm", "mk", "ts"):
    cases += [(t.ConfusionMatrixMetric(True, name), masks)]
for options in ((False, "mean_batch"), (False, "sum"), (True, "mean"), (True, "sum")):
    cases += [(t.ConfusionMatrixMetric(skip, "ppv", *options), masks) for skip in (False, True)]
for kind in ("euclidean", "chessboard", "taxicab"):
    cases += [(t.HausdorffDistance(kind), maps), (t.HausdorffDistance(kind, 70.0, True), maps)]
    cases += [(t.MeanSurfaceDistance(both, kind), maps) for both in (False, True)]
    cases += [(t.RootMeanSquareDistance(True, kind), maps)]
for number, (metric, updates) in enumerate(cases):
    for inputs in updates:
        metric.update(*inputs)
    print(number, type(metric).__name__, np.nan_to_num(np.array(metric.eval(), float)).tolist())
"""

NUMBER = re.compile(r"-?\d+\.\d*(?:e-?\d+)?")


@pytest.mark.parametrize("program", [RUNS, METRICS], ids=["runs", "metrics"])
def test_prints_the_same(program, in_sorus, in_mindspore):
    def differ(ours, theirs):
        numbers = [[float(n) for n in NUMBER.findall(line)] for line in (ours, theirs)]
        same_words = NUMBER.sub("#", ours) == NUMBER.sub("#", theirs)
        return not (same_words and np.allclose(*numbers, rtol=1e-4, atol=1e-6))

    ours, theirs = in_sorus(program).splitlines(), in_mindspore(program).splitlines()
    differences = [f"{a}\n{b}" for a, b in zip(ours, theirs, strict=False) if differ(a, b)]
    assert not differences, "\n".join(differences)
    assert len(ours) == len(theirs)

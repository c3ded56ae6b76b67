"""Train a small convolutional network on handwritten digits, or on any images in MNIST's format."""

import argparse
from pathlib import Path

import image_data
import mindspore as ms
from mindspore import nn
from mindspore.dataset import Dataset, MnistDataset, vision
from tqdm import tqdm


def load(folder: Path, usage: str) -> Dataset:
    steps = [vision.Rescale(1 / 255, 0), vision.HWC2CHW()]
    return MnistDataset(folder, usage).map(steps, "image").batch(64)


def make_network(height: int, width: int) -> nn.Cell:
    def stage(inputs: int, outputs: int) -> list[nn.Cell]:
        convolution = nn.Conv2d(inputs, outputs, 3)
        return [convolution, nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2, 2)]

    head = nn.Dense(32 * (height // 4) * (width // 4), 10)
    return nn.SequentialCell([*stage(1, 16), *stage(16, 32), nn.Flatten(), nn.Dropout(p=0.2), head])


def accuracy(network: nn.Cell, dataset: Dataset) -> float:
    network.set_train(False)
    hits = [network(images).argmax(1) == labels for images, labels in dataset]
    return float(ms.ops.cat(hits).float().mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of idx files; by default, fetch MNIST")
    parser.add_argument("--mirror", default=image_data.MIRROR, help="where to fetch MNIST from")
    parser.add_argument(
        "--device", choices=["CPU", "GPU"], help="by default, a GPU if one is usable"
    )
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--save", default="images.ckpt", help="the checkpoint to write")
    options = parser.parse_args()

    if options.device:
        ms.set_device(options.device)
    print(f"Training on the {ms.get_context('device_target')}.")
    ms.set_seed(1)
    folder = options.data or image_data.find(options.mirror)
    training, test = load(folder, "train"), load(folder, "test")
    network = make_network(*training.output_shapes()[0][2:])
    optimizer = nn.Adam(network.trainable_params(), 2e-3)
    criterion = nn.CrossEntropyLoss()
    differentiate = ms.value_and_grad(
        lambda images, labels: criterion(network(images), labels), None, optimizer.parameters
    )

    batches = training.create_tuple_iterator(num_epochs=options.epochs)
    for epoch in range(1, options.epochs + 1):
        network.set_train()
        progress = tqdm(batches, f"Epoch {epoch}", len(training), unit="batch")
        for images, labels in progress:
            loss, gradients = differentiate(images, labels)
            optimizer(gradients)
            progress.set_postfix(loss=f"{float(loss):.3f}", refresh=False)
        print(f"Test accuracy: {accuracy(network, test):.1%}")

    ms.save_checkpoint(network, options.save)
    print(f"Saved {options.save}")


if __name__ == "__main__":
    main()

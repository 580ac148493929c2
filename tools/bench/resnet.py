"""ResNet-18 in ONNX Runtime, on which the peers are built."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from models.arrays import Plane
from models.pouch.runtime import Graph
from models.verdict import Picture
from tools.teach.onnx_writer import OnnxWriter
from tools.teach.weights import read_convolutions

REPOSITORY = "timm/resnet18.tv_in1k"  # the weights that PaDiM's and PatchCore's papers use
IMAGENET_MEAN, IMAGENET_SPREAD = np.array([[123.7, 116.3, 103.5], [58.4, 57.1, 57.4]], np.float32)


class ResNet(OnnxWriter):
    """Its first stages, for pictures of one size (width, height), to which a peer adds its own nodes."""

    def __init__(self, weights: Path, size: tuple[int, int], stages: int) -> None:
        super().__init__()
        self._weights = weights
        image = self.node("Sub", self.input("image", np.float32, (1, 3, *size[::-1])), IMAGENET_MEAN[:, None, None])
        stem = self._convolve(self.node("Div", image, IMAGENET_SPREAD[:, None, None]), "conv1", "bn1", 2)
        features = self.node("MaxPool", self.node("Relu", stem), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        self.stages = []
        for stage in range(1, stages + 1):
            features = self._block(self._block(features, f"layer{stage}.0", min(stage, 2)), f"layer{stage}.1", 1)
            self.stages.append(features)

    def enlarge(self, features: str, times: int, mode: str) -> str:
        return self.node("Resize", features, "", np.array([1, 1, times, times], np.float32), mode=mode)

    def cells(self, features: str, channels: int) -> str:
        return self.node("Transpose", self.node("Reshape", features, np.array([channels, -1])))

    def compile(self, output: str, crop: Callable[[Picture], Plane]) -> Callable[[Picture], Plane]:
        """`crop` brings a picture to the network's size."""
        run = Graph(self.to_bytes(output))
        return lambda picture: run(image=np.ascontiguousarray(crop(picture).transpose(2, 0, 1)[None], np.float32))

    def _convolve(self, image: str, name: str, norm: str, stride: int) -> str:
        (layer,) = read_convolutions(self._weights, [(name, norm)])
        weights, pad = layer.weights.transpose(0, 3, 1, 2), layer.weights.shape[1] // 2
        return self.node("Conv", image, weights, layer.bias, strides=[stride] * 2, pads=[pad] * 4)

    def _block(self, image: str, name: str, stride: int) -> str:
        inner = self.node("Relu", self._convolve(image, f"{name}.conv1", f"{name}.bn1", stride))
        inner = self._convolve(inner, f"{name}.conv2", f"{name}.bn2", 1)
        if stride > 1:
            image = self._convolve(image, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return self.node("Relu", self.node("Add", inner, image))

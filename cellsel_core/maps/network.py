"""The networks' layers, and their weights as plain arrays."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from cellsel_core.arrays import Array, FloatArray

BASE_INPUTS = 4
"""The shipped networks see red, green and blue, which are equal for a grey image, and a map of dots."""
_MARGIN = 8


def device() -> torch.device:
    if torch.cuda.is_available():
        # Left to itself, cuDNN picks algorithms that give a different model from run to run.
        torch.backends.cudnn.deterministic = True
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


class Layer(nn.Module):
    """A 3x3 convolution, batch norm and ReLU."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
        self.norm: nn.BatchNorm2d | nn.Identity = nn.BatchNorm2d(outputs)

    def forward(self, images: Tensor) -> Tensor:
        return torch.relu_(self.norm(self.conv(images)))

    def fuse(self) -> None:
        if isinstance(self.norm, nn.BatchNorm2d):
            self.conv, self.norm = fuse_conv_bn_eval(self.conv, self.norm), nn.Identity()


class Network(nn.Module):
    """A network whose first levels halve the image in turn, one for each of `widths`."""

    def __init__(self, inputs: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.stride: int = 2 ** len(widths)
        self.down = nn.ModuleList(
            nn.Sequential(Layer(narrow, wide, stride=2), Layer(wide, wide))
            for narrow, wide in pairwise((inputs, *widths))
        )

    def weights(self) -> dict[str, Array]:
        state = self.state_dict().items()
        return {name: np.array(value.cpu().numpy(), order="C") for name, value in state if value.ndim}

    def load(self, weights: Mapping[str, Array]) -> None:
        counters = {name: value for name, value in self.state_dict().items() if not value.ndim}
        self.load_state_dict(counters | {name: torch.tensor(value) for name, value in weights.items()})

    def placed(self) -> Network:
        """On the device, channels last: twice as fast on a CPU."""
        return self.to(device(), memory_format=torch.channels_last)  # type: ignore[call-overload, no-any-return]

    def frozen(self) -> Network:
        """A copy for prediction, with batch norm folded into the convolutions."""
        twin = copy.deepcopy(self).eval()
        for module in twin.modules():
            if isinstance(module, Layer):
                module.fuse()
        return twin.placed()

    def logits(self, image: FloatArray) -> Tensor:
        """The output for one (channel, row, column) image whose sides are multiples of the stride."""
        batch = torch.from_numpy(image)[None].to(device(), memory_format=torch.channels_last)
        with torch.inference_mode():
            return self(batch)[0]  # type: ignore[no-any-return]


class UNet(Network):
    """Logits of inside, border and centre. All the work is at half size or less."""

    def __init__(self, inputs: int, widths: Sequence[int]) -> None:
        super().__init__(inputs, widths)
        self.narrow = nn.ModuleList(nn.Conv2d(wide, narrow, 1) for narrow, wide in pairwise(widths))
        self.up = nn.ModuleList(Layer(width, width) for width in widths[:-1])
        self.head = nn.Conv2d(widths[0], 3 * 4, 1)

    @classmethod
    def of(cls, weights: Mapping[str, Array]) -> UNet:
        """The network that these weights belong to."""
        levels = 1 + sum(name.startswith("narrow") and name.endswith("bias") for name in weights)
        firsts = [weights[f"down.{level}.0.conv.weight"] for level in range(levels)]
        network = cls(firsts[0].shape[1], [len(first) for first in firsts])
        network.load(weights)
        return network

    def forward(self, images: Tensor) -> Tensor:
        skips = []
        for level in self.down:
            images = level(images)
            skips.append(images)
        for skip, narrow, up in zip(skips[-2::-1], self.narrow[::-1], self.up[::-1], strict=True):
            images = up(functional.interpolate(narrow(images), scale_factor=2.0) + skip)
        return functional.pixel_shuffle(self.head(images), 2)


class SizeNet(Network):
    """For each 16 x 16 block, logits of "no cell here" and of each class of cell size."""

    def __init__(self, classes: int) -> None:
        super().__init__(BASE_INPUTS, (12, 24, 48, 64))
        self.head = nn.Sequential(Layer(64, 64), nn.Conv2d(64, 1 + classes, 1))

    def forward(self, images: Tensor) -> Tensor:
        for level in self.down:
            images = level(images)
        return self.head(images)  # type: ignore[no-any-return]


def probabilities(network: Network, image: FloatArray) -> FloatArray:
    """A frozen U-Net's (3, row, column) maps of an image of any size, which is mirrored at its edges."""
    _, height, width = image.shape
    after = (_MARGIN + -(side + 2 * _MARGIN) % network.stride for side in (height, width))
    padded = np.pad(image, ((0, 0), *((_MARGIN, extra) for extra in after)), mode="symmetric")
    logits = network.logits(padded)[:, _MARGIN : _MARGIN + height, _MARGIN : _MARGIN + width]
    return logits.contiguous().sigmoid().cpu().numpy()


def base_input(image: FloatArray, is_rgb: bool, dots: FloatArray) -> FloatArray:
    """What the shipped networks see of any channels, and of a dot map."""
    colour = image if is_rgb else np.broadcast_to(image.mean(axis=0), (3, *dots.shape))
    return np.concatenate([colour, dots[None]], dtype=np.float32)


def adapted(base: Mapping[str, Array], channels: int, is_rgb: bool) -> dict[str, Array]:
    """Weights that take the channels themselves, and do as `base` does on their `base_input` with no dots."""
    name = "down.0.0.conv.weight"
    first = base[name][:, :3].astype(np.float32)
    if not is_rgb:
        first = np.repeat(first.sum(axis=1, keepdims=True) / channels, channels, axis=1)
    return {**base, name: first}

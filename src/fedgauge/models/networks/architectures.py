"""The built-in networks. Each takes NCHW images and returns logits."""

from collections.abc import Callable

from torch import Tensor, nn


def small(classes: int, channels: int) -> nn.Module:
    """Build a network of three convolutions and about 26,000 weights, quick to train on a CPU."""

    def layer(inputs: int, outputs: int) -> list[nn.Module]:
        return [_convolution(inputs, outputs, 3), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]

    return nn.Sequential(
        *layer(channels, 16),
        nn.MaxPool2d(2),
        *layer(16, 32),
        nn.MaxPool2d(2),
        *layer(32, 64),
        nn.AdaptiveAvgPool2d(2),
        nn.Flatten(),
        nn.Linear(256, classes),
    )


def linear_head(features: int, classes: int) -> nn.Module:
    """Build a linear classifier on a frozen backbone's features.

    The features are standardised first, so that one learning rate suits every backbone.
    """
    head = nn.Linear(features, classes)
    nn.init.zeros_(head.weight)
    return nn.Sequential(nn.Flatten(), nn.BatchNorm1d(features, affine=False), head)


def _convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)


class _Block(nn.Module):
    """ResNet's basic residual block."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.conv1 = _convolution(inputs, outputs, 3, stride)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = _convolution(outputs, outputs, 3)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample: nn.Module = nn.Identity()
        if stride > 1:
            shortcut = _convolution(inputs, outputs, 1, stride)
            self.downsample = nn.Sequential(shortcut, nn.BatchNorm2d(outputs))

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_()))
        y += self.downsample(x)
        return y.relu_()


class ResNet18(nn.Module):
    """ResNet18 (He et al. 2016), with the names that torchvision and timm give its weights.

    `width` is the number of channels in the first stage. `stem` is the first kernel's size: 7 gives
    the ImageNet form, which downsamples at once, and 3 suits small images.
    """

    def __init__(self, classes: int, channels: int, width: int = 64, stem: int = 3) -> None:
        super().__init__()
        self.conv1 = _convolution(channels, width, stem, stride=2 if stem == 7 else 1)
        self.bn1 = nn.BatchNorm2d(width)
        self.maxpool = nn.MaxPool2d(3, 2, padding=1) if stem == 7 else nn.Identity()
        self.layer1 = self._stage(width, width, 1)
        self.layer2 = self._stage(width, 2 * width, 2)
        self.layer3 = self._stage(2 * width, 4 * width, 2)
        self.layer4 = self._stage(4 * width, 8 * width, 2)
        self.fc = nn.Linear(8 * width, classes)

    @staticmethod
    def _stage(inputs: int, outputs: int, stride: int) -> nn.Module:
        return nn.Sequential(_Block(inputs, outputs, stride), _Block(outputs, outputs, 1))

    def forward(self, x: Tensor) -> Tensor:
        x = self.maxpool(self.bn1(self.conv1(x)).relu_())
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        logits: Tensor = self.fc(x.mean(dim=(2, 3)))
        return logits


# The values of `images.network` that are built in. Each takes the numbers of classes and channels.
NETWORKS: dict[str, Callable[[int, int], nn.Module]] = {
    "small": small,
    "slim_resnet18": lambda classes, channels: ResNet18(classes, channels, width=20),
    "resnet18": ResNet18,
    "resnet18_imagenet": lambda classes, channels: ResNet18(classes, channels, stem=7),
}

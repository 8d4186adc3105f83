"""The two networks, and the loop that trains and exports either."""

import math
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional


def _conv(inputs: int, outputs: int, stride: int = 1, size: int = 3) -> nn.Sequential:
    padding = (size - stride + 1) // 2
    conv = nn.Conv2d(inputs, outputs, size, stride, padding, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


def _down(inputs: int, outputs: int, stride: int = 2, size: int = 3) -> nn.Sequential:
    return nn.Sequential(_conv(inputs, outputs, stride, size), nn.ReLU())


class _Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv = _conv(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(x + self.conv(x))


class Proposer(nn.Module):
    """For each 8 x 8 cell: a logit, the offset to a face's centre, its log size and its roll."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(_down(1, 16, 4, 6), _Residual(16), _down(16, 32), _Residual(32))
        self.coarse = nn.Sequential(
            _down(32, 48), _Residual(48), _Residual(48), _conv(48, 32, 1, 1)
        )
        self.head = nn.Sequential(nn.ReLU(), _Residual(32), nn.Conv2d(32, 5, 1))
        nn.init.normal_(self.head[-1].weight, std=0.01)
        self.head[-1].bias.data = torch.tensor([-4.0, 0, 0, 0, 0])

    def forward(self, pixels: Tensor) -> Tensor:
        fine = self.fine(pixels.float() - 112)
        return self.head(fine + functional.interpolate(self.coarse(fine), scale_factor=2))


class Refiner(nn.Module):
    """For a crop: a logit, the face's box, and the frame of its landmarks."""

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            _down(1, 16, 2, 4),
            _down(16, 32),
            _Residual(32),
            _down(32, 64),
            _Residual(64),
            _down(64, 64),
            nn.Flatten(),
            nn.Linear(64 * 3 * 3, 128),
            nn.ReLU(),
        )
        self.head = nn.Linear(128, 9)
        nn.init.normal_(self.head.weight, std=0.01)

    def forward(self, pixels: Tensor) -> Tensor:
        centred = pixels - pixels.mean((2, 3), keepdim=True)
        hidden = self.body(centred / (centred.abs().mean((2, 3), keepdim=True) + 2))
        with torch.autocast("cpu", enabled=False):  # bfloat16 is too coarse for coordinates.
            return self.head(hidden.float())


def train(
    network: nn.Module, loss: Callable[[Callable[[Tensor], Tensor]], Tensor], steps: int
) -> None:
    """`loss` draws a batch, runs the network that it is given, and returns its loss terms."""
    network.to(memory_format=torch.channels_last)
    compiled = torch.compile(network)

    def forward(pixels: Tensor) -> Tensor:
        with torch.autocast("cpu", torch.bfloat16):
            return compiled(pixels).float()

    optimiser = torch.optim.AdamW(network.parameters(), 4e-3, weight_decay=0.03, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / 300, (1 + math.cos(math.pi * step / steps)) / 2)
    )
    began, average = time.monotonic(), torch.zeros(1)
    for step in range(1, steps + 1):
        terms = loss(forward)
        optimiser.zero_grad()
        terms.sum().backward()
        optimiser.step()
        schedule.step()
        average = average + terms.detach() / 500
        if step % 500 == 0:
            print(f"{step}/{steps} {time.monotonic() - began:.0f} s", average, flush=True)
            average = torch.zeros(1)


def export(network: nn.Module, example: Tensor, free_axes: dict[int, str], path: Path) -> None:
    axes = {"pixels": free_axes}
    names = {"input_names": ["pixels"], "output_names": ["outputs"]}
    network.eval().to(memory_format=torch.contiguous_format)
    torch.onnx.export(network, (example,), path, dynamo=False, dynamic_axes=axes, **names)

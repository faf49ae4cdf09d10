"""What the fits of our two networks share. It needs PyTorch, which the package does not."""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

RATE = 4e-3


class UNet(nn.Module):
    """The package's U-Net, with batch normalisation, which `matrices` folds away."""

    def __init__(self, maps, widths, advice=0, /, **more):
        super().__init__()
        layers, self.norms, self.levels = {}, nn.ModuleDict(), len(widths)

        def convolution(name, before, after, step=1):
            layers[name] = nn.Conv2d(before, after, 3, step, 1, bias=False)
            self.norms[name] = nn.BatchNorm2d(after, momentum=0.02)
            if advice and not name.startswith("again"):
                layers[f"{name}_advice"] = nn.Linear(advice, after)

        for level, (before, width) in enumerate(zip((maps, *widths), widths, strict=False)):
            convolution(f"down{level}", before, width, 2 if level else 1)
            convolution(f"again{level}", width, width)
            if level:
                layers[f"lift{level - 1}"] = nn.Conv2d(width, before, 1)
                convolution(f"up{level - 1}", before, before)
        self.layers = nn.ModuleDict(layers | more)

    def advice(self, facts):
        return self.layers["advice"](self.layers["facts"](facts).relu()).relu()

    def forward(self, x, advice=None):
        """What each level holds in the end, the finest first."""
        layers = self.layers

        def convolved(name, x):
            x = self.norms[name](layers[name](x))
            if f"{name}_advice" in layers:
                x = x.add_(layers[f"{name}_advice"](advice)[..., None, None])
            return x.relu_()

        x, skips = x.contiguous(memory_format=torch.channels_last), []
        for level in range(self.levels):
            x = convolved(f"again{level}", convolved(f"down{level}", x))
            skips.append(x)
        for level in reversed(range(self.levels - 1)):
            x = functional.interpolate(layers[f"lift{level}"](x), scale_factor=2) + skips[level]
            skips[level] = x = convolved(f"up{level}", x)
        return skips

    @torch.no_grad()
    def matrices(self, prefix=""):
        matrices = {}
        for name, layer in self.layers.items():
            matrix, bias = layer.weight.movedim(1, -1).flatten(1).T, layer.bias
            if name in self.norms:
                norm = self.norms[name]
                gain = norm.weight / (norm.running_var + norm.eps).sqrt()
                matrix, bias = matrix * gain, norm.bias - norm.running_mean * gain
            matrices[prefix + name] = torch.vstack([matrix, bias]).half().contiguous().numpy()
        return matrices


def fit(make_model, losses, weights, steps, description):
    """Run as a script. `losses(model)` yields a loss and an IoU for each step."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--steps", type=int, default=steps)
    parser.add_argument("--output", type=Path, default=weights)
    parser.add_argument(
        "--checkpoint", type=Path, help="start from it if it is there, and save to it"
    )
    steps, output, checkpoint = vars(parser.parse_args()).values()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    model = make_model().to(memory_format=torch.channels_last)
    # Muon makes the step of each matrix orthogonal, and needs far fewer steps than Adam for it.
    inner = [p for p in model.parameters() if p.shape[2:] == (3, 3)]
    others = [p for p in model.parameters() if p.shape[2:] != (3, 3)]
    flat = [p.data.permute(0, 2, 3, 1).view(len(p), -1) for p in inner]
    optimisers = [
        torch.optim.Muon(flat, RATE, 0.03, ns_steps=4, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, RATE, (0.9, 0.98), weight_decay=0.01, fused=True),
    ]
    if checkpoint and checkpoint.exists():
        model.load_state_dict(torch.load(checkpoint))
    reached, start = [], time.time()
    for step, (loss, iou) in zip(range(1, steps + 1), losses(model), strict=False):
        model.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 2)
        for matrix, weight in zip(flat, inner, strict=True):
            matrix.grad = weight.grad.permute(0, 2, 3, 1).reshape(matrix.shape)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = RATE * min(step / 100, 1, 1.3 * (1.01 - step / steps))
            optimiser.step()
        reached.append(iou)
        if step % 500 == 0 or step == steps:
            print(f"{step} steps, {time.time() - start:.0f} s: IoU {np.mean(reached[-500:]):.3f}")
            np.savez_compressed(output, **model.matrices())
            if checkpoint:
                torch.save(model.state_dict(), checkpoint)

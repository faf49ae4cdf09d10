"""Fit the network that finds the rest on synthetic scenes, and write its weights into the package.

python training/train_few_shot_network.py [--steps N] [--output FILE] [--checkpoint FILE]
"""

from pathlib import Path

import torch
from few_shot_tasks import batches
from torch import nn
from torch.nn import functional
from unet import UNet, fit

from napari_adaptels.annotate.learning import seeing
from napari_adaptels.annotate.learning.seeing import MAPS, ROLES

WIDTHS, TRAITS, GUESSES, ADVICE, BATCH = (24, 48, 64), 31, 4, 32, 16
WEIGHTS = Path(seeing.__file__).with_name("weights.npz")


class Network(nn.Module):
    """As the package's. The regressions on the examples are part of what is differentiated."""

    def __init__(self):
        super().__init__()
        self.first = UNet(
            4 * MAPS,
            WIDTHS,
            fine=nn.Conv2d(WIDTHS[0], TRAITS, 1),
            coarse=nn.Conv2d(WIDTHS[1], TRAITS, 1),
        )
        self.second = UNet(
            WIDTHS[0],
            WIDTHS,
            ADVICE,
            traits=nn.Conv2d(WIDTHS[0], WIDTHS[0], 1),
            guesses=nn.Conv2d(GUESSES, WIDTHS[0], 1),
            facts=nn.Linear(len(ROLES) * (TRAITS + 1), 2 * ADVICE),
            advice=nn.Linear(2 * ADVICE, ADVICE),
            odds=nn.Conv2d(WIDTHS[0], 8, 1),
        )
        # Per guess: the logs of each role's weight, and of the ridge.
        logs = [[0, 0, 0, -3, -3], [0, -3, 0, -1, -3], [0, 0, -1, -3, -3], [0, -2, 1, -2, -4]]
        self.shares = nn.Parameter(torch.tensor(logs, dtype=torch.float32))

    def forward(self, maps, roles, depths, teachers):
        first, second = self.first.layers, self.second.layers
        with torch.autocast("cpu", torch.bfloat16):
            count, side = len(maps), maps.shape[1] // 2
            x = (
                maps.view(count, side, 2, side, 2, -1)
                .transpose(2, 3)
                .reshape(count, side, side, -1)
            )
            fine, coarse, _ = self.first(x.permute(0, 3, 1, 2))
            traits = first["fine"](fine) + functional.interpolate(
                first["coarse"](coarse), scale_factor=2
            )
        traits = functional.pad(
            traits.relu().permute(0, 2, 3, 1).flatten(1, 2).float(), (0, 1), value=1
        )
        roles, depths = roles.flatten(1, 2).mT, depths.flatten(1, 2)
        moments = torch.stack(
            [traits.mT @ (role[..., None] * traits) for role in roles.unbind(1)], 1
        )
        means, shares = moments[:, :, -1], self.shares.exp()
        wanted = torch.stack([means[:, 0], (depths[:, None] @ traits)[:, 0]], 1).repeat_interleave(
            2, 1
        )
        normal = torch.einsum("gr,nrab->ngab", shares[:, :-1], moments)
        normal = normal + shares[:, -1, None, None] * torch.eye(TRAITS + 1)
        slopes = torch.linalg.solve(normal, wanted * shares[:, :1])[teachers]
        guesses = (4 * traits @ slopes.mT).view(count, side, side, -1).permute(0, 3, 1, 2)
        with torch.autocast("cpu", torch.bfloat16):
            advice = self.second.advice(means.flatten(1)[teachers])
            x = (second["traits"](fine) + second["guesses"](guesses)).relu()
            odds = second["odds"](self.second(x, advice)[0])
        return functional.pixel_shuffle(odds.float(), 2), guesses / 4

    def matrices(self):
        shares = {"shares": self.shares.detach().exp().numpy()}
        return self.first.matrices("first_") | self.second.matrices("second_") | shares


def losses(model):
    for columns, teachers in batches(BATCH):
        maps, roles, depths, answers, given = map(torch.from_numpy, columns)
        odds, guesses = model(maps, roles, depths, teachers)
        answers, counts = answers.permute(0, 3, 1, 2), (1 - 0.8 * given)[:, None]
        inside, found = answers[:, :1], odds.sigmoid()

        def total(cells, counts=counts):
            return (cells * counts).sum((1, 2, 3))

        entropy = functional.binary_cross_entropy_with_logits(odds, answers, reduction="none")
        depth = 4 * (found - answers)[:, 1:].square()
        # So that a scene with few objects counts nearly as much as a full one.
        loss = total(entropy.sum(1, keepdim=True) + depth) / (0.6 * total(inside) + 900)
        # The guesses should be of use by themselves, which is what carries over to real images.
        wanted = functional.avg_pool2d(answers, 2).repeat_interleave(2, 1)
        loss = loss.mean() + 1.5 * (guesses - wanted).square().mean()
        shared = total((odds[:, :1] > 0) * inside)
        yield loss, float((shared / (total(odds[:, :1] > 0) + total(inside) - shared + 1)).mean())


if __name__ == "__main__":
    fit(Network, losses, WEIGHTS, 26_000, __doc__)

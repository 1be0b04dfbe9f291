"""Gibbs sweeps for a pairwise energy on categories, where a whole sweep costs about one gradient."""

import torch
from einops import rearrange

from debm.energies import Pairwise
from debm.kernels.kernel import Kernel
from debm.kernels.path import Chains, Path
from debm.randomness import permutation, uniform
from debm.sites import IMPOSSIBLE


class Sweep(Kernel):
    """Redraw every site in turn from its exact conditional. A random order makes that reversible."""

    @torch.no_grad()
    def run(self, path: Path, chains: Chains, t: float, steps: int) -> Chains:
        if not steps:
            return chains
        network, space = path.energy.network, path.energy.space
        assert isinstance(network, Pairwise)
        couplings, x = network.couplings, chains.x.clone()
        fields = (network.fields - 2 * network.centre @ couplings).view(space.encoded_shape)
        logits = (path.base_levels + t * fields).masked_fill(~space.real_values(x.device), IMPOSSIBLE)
        if chains.free is not None:
            logits = logits - IMPOSSIBLE * x * (1 - chains.free[..., None])
        blocks, flat = rearrange(couplings, "(d s) f -> d f s", d=space.sites), x.view(len(x), -1)
        one_hot = torch.eye(space.values, device=x.device)
        for _ in range(steps):
            # With Gumbel noise added, the largest logit is an exact draw.
            noisy = uniform(x.shape, self.generator).add_(2**-26).log_().neg_().clamp_(min=1e-9).log_().neg_() + logits
            for site in permutation(space.sites, self.generator).tolist():
                x[:, site] = one_hot[torch.addmm(noisy[:, site], flat, blocks[site], alpha=2 * t).argmax(1)]
            path.energy.tally.add(len(x))
        return path.observe(x, chains.free)

    def step(self, path: Path, chains: Chains, t: float) -> Chains:
        return self.run(path, chains, t, 1)

"""The single-site Gibbs move, which needs no gradient."""

import torch

from debm.mcmc.kernel import Kernel
from debm.mcmc.path import Chains, Path
from debm.runtime.randomness import choose, integers


class Gibbs(Kernel):
    """Each chain redraws one free site, picked at random, from its exact conditional."""

    usual_moves = 16

    def step(self, path: Path, chains: Chains, t: float) -> Chains:
        space, device, count = path.energy.space, chains.x.device, len(chains.x)
        rows = torch.arange(count, device=device)
        if chains.free is None:
            site = integers(space.sites, count, self.generator)
        else:
            site = choose(chains.free, self.generator)
        allowed = path.sites.moves(chains.x, chains.free).flatten(1) * (space.site_of_features(device) == site[:, None])
        owner, move = allowed.nonzero().T
        if not len(owner):
            return chains
        u = path.energy.learned_after(chains.x, chains.u, owner, move)
        gains = path.sites.changes(path.base_logits, chains.x).flatten(1)[owner, move] - t * (u - chains.u[owner])
        # Column k is a chain's k-th move, and column 0 is staying.
        first = torch.searchsorted(owner.contiguous(), rows)
        logits = gains.new_full((count, space.values), -torch.inf)
        logits[:, 0], logits[owner, torch.arange(len(owner), device=device) - first[owner] + 1] = 0, gains
        chosen = choose(logits.softmax(1), self.generator)
        taken = (first + chosen - 1).clamp_(0, len(owner) - 1)
        moved = path.sites.jump(chains.x, move[taken])[0]
        return chains.replaced(chosen > 0, chains._replace(x=moved, u=u[taken]))

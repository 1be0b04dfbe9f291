"""MCMC moves. Each is reversible, and leaves a distribution p_t of the annealing path invariant."""

from debm.kernels.choice import Kernels, Move
from debm.kernels.kernel import Kernel
from debm.kernels.path import Chains, Path

__all__ = ["Chains", "Kernel", "Kernels", "Move", "Path"]

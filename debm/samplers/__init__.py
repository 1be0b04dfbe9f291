"""Negative samplers: the interface and its back ends."""

from debm.samplers.ais import AIS
from debm.samplers.dnfs import DNFS
from debm.samplers.exact import Exact
from debm.samplers.interface import Negatives, Sampler
from debm.samplers.mcmc import DLMC, DMALA, GWG, BlockGibbs, Gibbs

__all__ = ["AIS", "DLMC", "DMALA", "DNFS", "GWG", "BlockGibbs", "Exact", "Gibbs", "Negatives", "Sampler"]

"""Learned energies, fixed targets and bases."""

from debm.energies.base import Base
from debm.energies.convnet import ConvNet
from debm.energies.lattice import Ising, Potts
from debm.energies.mlp import MLP
from debm.energies.pairwise import Pairwise
from debm.energies.rbm import RBM
from debm.energies.total import TotalEnergy

__all__ = ["MLP", "RBM", "Base", "ConvNet", "Ising", "Pairwise", "Potts", "TotalEnergy"]

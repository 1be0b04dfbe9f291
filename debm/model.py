"""A trained model, as users hold it."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Generator, Tensor, nn

from debm.completions import blank_row
from debm.components import Component
from debm.data import NAMES, Codec, Source, load_dataset
from debm.energies import TotalEnergy
from debm.energies.stored import restore, stored_form
from debm.errors import DebmError
from debm.evaluation.allowance import Allowance
from debm.evaluation.fresh import fresh_samples
from debm.evaluation.likelihood import Audit, Evaluation
from debm.evaluation.missing import likeliest_values, log_marginals
from debm.evaluation.partition import Method
from debm.randomness import seeded
from debm.space import MISSING, Space
from debm.storage import HELD_OUT, read_tensors, write_tensors

if TYPE_CHECKING:
    from pandas import DataFrame


FACTS = ("log_z", "step", "sampler_log_z", "doubt", "well")


@dataclass(repr=False)
class Model:
    """p(x) = exp(-energy(x)) / Z. States are (N, D) value indices; `codec` maps them to the data's labels."""

    total_energy: TotalEnergy
    codec: Codec
    architecture: Component
    log_z: float
    step: int = 0
    sampler_log_z: float | None = None
    doubt: str | None = None  # why log_z should not be trusted, if the run found a reason
    well: list[int] | None = None  # the state behind that doubt, which later evaluations look at again
    folder: Path | None = None

    def __repr__(self) -> str:
        return f"Model({self.architecture.name}, sites={self.space.sites}, step={self.step}, log_z={self.log_z:.3f})"

    @property
    def space(self) -> Space:
        return self.total_energy.space

    @property
    def network(self) -> nn.Module:
        return self.total_energy.network

    def energy(self, x: Any) -> Tensor:
        """(N,) total energies."""
        x = torch.as_tensor(x)
        return self.total_energy.of_states(self._checked(x, lowest=0)).to(x.device)

    def log_prob(self, x: Any, seed: int = 0) -> Tensor:
        """(N,) log-probabilities, by the stored log Z. Cells of -1 are missing, and are summed over."""
        x = torch.as_tensor(x)
        marginals = log_marginals(self.total_energy, self._checked(x), self._generator(seed))
        return (marginals - self.log_z).float().to(x.device)

    def sample(self, count: int, seed: int | None = None, given: Any = None) -> Tensor:
        """(count, D) unweighted samples from fresh chains, on the CPU.

        `given` holds rows with -1 at the sites to draw. Each row gets `count` samples, row after row.
        """
        if not isinstance(count, int) or count < 1:
            raise DebmError(f"the number of samples must be a positive integer, not {count!r}")
        rows = blank_row(self.space, self.total_energy.device)
        if given is not None:
            rows = self._checked(torch.atleast_2d(torch.as_tensor(given)))
        rows = rows.repeat_interleave(count, 0)
        return fresh_samples(self.total_energy, rows, self._generator(seed)).cpu()

    def fill(self, x: Any, seed: int = 0) -> tuple[Tensor, Tensor]:
        """Each missing cell's most probable value given its row, and (N, D) probabilities of those values."""
        rows = self._checked(torch.as_tensor(x))
        values, probabilities = likeliest_values(self.total_energy, rows, self._generator(seed))
        return values.cpu(), probabilities.cpu()

    def score(self, source: Source) -> Tensor:
        """`log_prob` of a file, DataFrame or array in the data's own labels."""
        return self.log_prob(self.codec.read(source).rows)

    def impute(self, source: Source) -> "DataFrame":
        """The table with its missing cells filled, in its own labels."""
        table = self.codec.read(source)
        return self.codec.to_frame(self.fill(table.rows)[0], like=table)

    def evaluate(
        self, source: Source | None = None, minutes: float = 0.25, method: Method = "auto", seed: int = 0
    ) -> Evaluation:
        """Estimate log Z anew, and score `source`: by default the run's test rows, or else its validation rows."""
        if not 0 < minutes < float("inf"):
            raise DebmError(f"--minutes must be positive, not {minutes}")
        rows, generator = self._checked(self._rows_to_score(source)), self._generator(seed)
        suspects = self._checked(torch.tensor([self.well])) if self.well else None
        audit = Audit.of(self.total_energy, rows, Allowance.of_seconds(60 * minutes), generator, method, suspects)
        evaluation = audit.score(rows, generator)
        evaluation.sampler_log_z = self.sampler_log_z
        return evaluation

    def adopt(self, evaluation: Evaluation) -> None:
        """Normalise by this evaluation's log Z from now on."""
        self.log_z, self.sampler_log_z, self.doubt = evaluation.log_z, evaluation.sampler_log_z, evaluation.reason

    def save(self, path: Path) -> None:
        description = {
            "space": asdict(self.space),
            "codec": self.codec.to_json(),
            "energy": self.architecture.as_dict(),
            **{name: getattr(self, name) for name in FACTS},
        }
        write_tensors(path, stored_form(self.total_energy), description)

    @classmethod
    def read(cls, path: Path, network: nn.Module | None, trust: bool, device: torch.device) -> "Model":
        tensors, description = read_tensors(path)
        space, architecture = Space(**description["space"]), Component.of("energy", description["energy"])
        energy = restore(path, architecture, space, tensors, network, trust)
        facts = {name: description[name] for name in FACTS}
        codec = Codec.from_json(description["codec"])
        return cls(energy.to(device), codec, architecture, folder=path.parent, **facts)

    def _rows_to_score(self, source: Source) -> Tensor:
        if isinstance(source, str) and source in NAMES:
            return load_dataset(source, options=self.codec.options).held_out
        if source is not None:
            return self.codec.read(source).rows
        if self.folder is None or not (self.folder / HELD_OUT).exists():
            raise DebmError("this model has no stored rows to evaluate on: give it data (--data)")
        return read_tensors(self.folder / HELD_OUT)[0]["rows"]

    def _generator(self, seed: int | None) -> Generator:
        return seeded(seed, device=self.total_energy.device)

    def _checked(self, x: Tensor, lowest: int = MISSING) -> Tensor:
        if x.dim() == 3 and tuple(x.shape[1:]) == self.space.shape:
            x = x.flatten(1)
        if x.dim() != 2 or x.shape[1] != self.space.sites:
            raise DebmError(f"expected rows of shape (N, {self.space.sites}), not {tuple(x.shape)}")
        x = x.to(self.total_energy.device)
        indices = x.to(torch.int16)
        wrong = (indices != x) | (indices < lowest) | (indices >= indices.new_tensor(self.space.sizes))
        if wrong.any():
            row, site = wrong.nonzero()[0].tolist()
            raise DebmError(
                f"row {row} has {x[row, site].item()} at site {site}, "
                f"whose value indices are 0 to {self.space.sizes[site] - 1}"
            )
        return indices

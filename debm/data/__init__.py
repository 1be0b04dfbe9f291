"""Named data sets, readers for users' files, and the way back to their labels."""

from debm.data.codec import Codec
from debm.data.dataset import Dataset
from debm.data.load import load_dataset
from debm.data.options import DataOptions

__all__ = ["Codec", "DataOptions", "Dataset", "load_dataset"]

"""Named data sets, readers for users' files, and the way back to their labels."""

from debm.data.codec import Codec, Table
from debm.data.dataset import Dataset
from debm.data.load import NAMES, load_dataset
from debm.data.options import DataOptions
from debm.data.readers import Source
from debm.data.writers import check_writable

__all__ = ["NAMES", "Codec", "DataOptions", "Dataset", "Source", "Table", "check_writable", "load_dataset"]

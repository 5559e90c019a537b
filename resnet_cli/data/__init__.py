"""From files on disk to a net's input arrays: sources, transforms and the loader."""

from pathlib import Path

from resnet_cli.data.feeds.base import Feed
from resnet_cli.data.feeds.open import FEED_TYPES, open_feed
from resnet_cli.data.tools.describe import DataSet, Split, describe
from resnet_cli.data.transforms.preprocessor import Preprocessor

DEMO_DATA = Path(__file__).parent / "fashion_mnist"

__all__ = ["DEMO_DATA", "FEED_TYPES", "DataSet", "Feed", "Preprocessor", "Split", "describe", "open_feed"]

"""From files on disk to a net's input arrays: sources, transforms and the loader."""

from pathlib import Path

from resnet_cli.data.dataset import DataSet, Split, describe
from resnet_cli.data.feed import Feed
from resnet_cli.data.opening import FEED_TYPES, open_feed
from resnet_cli.data.preprocessor import Preprocessor

DEMO_DATA = Path(__file__).parent / "fashion_mnist"

__all__ = ["DEMO_DATA", "FEED_TYPES", "DataSet", "Feed", "Preprocessor", "Split", "describe", "open_feed"]

"""Train ResNets and other Caffe classifiers from config files."""

__version__ = "0.1.0"

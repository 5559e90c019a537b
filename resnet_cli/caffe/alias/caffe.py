"""Importing this puts `resnet_cli.caffe` in its place."""

import resnet_cli.caffe

resnet_cli.caffe.install()

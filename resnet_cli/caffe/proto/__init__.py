"""`caffe.proto`."""

from resnet_cli.config import schema_pb2 as caffe_pb2

__all__ = ["caffe_pb2"]

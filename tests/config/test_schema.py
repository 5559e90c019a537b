import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from google.protobuf import descriptor_pb2
from hypothesis import given
from hypothesis.extra import numpy as arrays

from resnet_cli.config import array_to_blob, blob_fits, blob_to_array
from resnet_cli.config import schema as pb
from resnet_cli.errors import ResnetError

OURS = descriptor_pb2.FileDescriptorProto.FromString(pb.DESCRIPTOR.serialized_pb)


def wire_format(file):
    """Everything about each field and enum value that a file's meaning depends on."""
    facts = set()
    for kind in file.message_type:
        for f in kind.field:
            target = f.type_name.split(".")[2:]
            facts.add(
                (kind.name, f.name, f.number, f.type, f.label, f.default_value, f.options.packed, *target)
            )
        facts |= {(kind.name, value.name, value.number) for enum in kind.enum_type for value in enum.value}
    return facts


def test_every_field_of_caffe_is_ours_too(caffe_bin):
    script = "import sys, caffe; sys.stdout.buffer.write(caffe.proto.caffe_pb2.DESCRIPTOR.serialized_pb)"
    theirs = subprocess.run([caffe_bin / "python", "-c", script], capture_output=True, check=True).stdout
    facts = wire_format(descriptor_pb2.FileDescriptorProto.FromString(theirs))
    assert len(facts) > 500
    assert facts <= wire_format(OURS)


def test_the_generated_code_is_current():
    source = Path(pb.__file__).with_name("schema.proto").read_text()
    declared = re.findall(r"^ +(?:optional|repeated) \S+ (\w+) = (\d+)", source, flags=re.MULTILINE)
    assert declared == [(f.name, str(f.number)) for kind in OURS.message_type for f in kind.field]


def test_every_added_field_is_documented():
    page = (Path(__file__).parents[2] / "docs/fields.md").read_text(encoding="utf-8")
    kinds = [kind for kind in OURS.message_type if not kind.name.startswith(("V0", "V1"))]
    added = {f.name for kind in kinds for f in kind.field if f.number >= 1000}
    assert {name for name in added if not re.search(rf"`{name}\b", page)} == set()


@given(arrays.arrays(np.float32, arrays.array_shapes(min_dims=0, max_dims=5, min_side=0, max_side=3)))
def test_blobs_hold_what_protobuf_reads_value_by_value(array):
    array = array.T  # not contiguous
    blob = array_to_blob(array, into=pb.BlobProto(data=[7], num=1))
    assert tuple(blob.shape.dim) == array.shape
    np.testing.assert_array_equal(list(blob.data), array.ravel())
    np.testing.assert_array_equal(blob_to_array(blob), array, strict=True)


def test_old_shapes_and_doubles():
    blob = pb.BlobProto(num=1, channels=1, height=2, width=3, double_data=range(6))
    expected = np.arange(6, dtype=np.float32).reshape(1, 1, 2, 3)
    np.testing.assert_array_equal(blob_to_array(blob), expected, strict=True)
    assert blob_fits(blob, (2, 3))
    assert not blob_fits(blob, (3, 2))
    assert not blob_fits(array_to_blob(expected), (2, 3))


@pytest.mark.parametrize("shape", [[3], [-1, -2], [2] + [1] * 100])
def test_a_shape_that_does_not_fit_the_values_is_damage(shape):
    with pytest.raises(ResnetError, match="damaged"):
        blob_to_array(pb.BlobProto(shape={"dim": shape}, data=[1, 2]))

"""Reading tags and measurements from tables, as users write them."""

import numpy as np
import pytest

from resnet_cli import ResnetError
from resnet_cli.config import schema as pb
from resnet_cli.config import text
from resnet_cli.data import describe, open_feed
from resnet_cli.data.sources.tables.columns import Reading
from resnet_cli.data.tools.describe import open_whole
from tests.support.shapes import write_discs

TAGS = [[1, 1, 0], [0, 0, 0], [0, 1, 1], [1, 0, 1]]  # cat, dog, owl


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_discs(tmp_path_factory.mktemp("targets") / "discs", 40)


def read(folder, content, task, **flags):
    path = folder / "table.csv"
    path.write_bytes(content.replace("/", "\r\n").encode())
    return open_whole(path, Reading(task=task, **flags)).source


@pytest.mark.parametrize(
    "content",
    [
        "image,tags/0.png,cat;dog/1.png,/2.png,dog;owl/3.png,owl;cat",
        "0.png,cat;dog/1.png/2.png,dog; owl;/3.png,owl;Cat;cat",
        'My pets//File;Labels;note/0.png;"cat;dog";x/1.png;;y/2.png;dog|owl;z/3.png;owl, cat;z',
        "image\ttags/0\tcat dog/1\t/2\tdog owl/3\towl cat",
        """image,tags/0.png,"['cat', 'dog']"/1.png,[]/2.png,"['dog', 'owl']"/3.png,['owl' 'cat']""",
        "id,image,cat,dog,owl/1,0.png,1,1,0/2,1.png,0,0,0/3,2.png,0,1,1/4,3.png,1,0,1",
        "image,cat,dog,owl,place/0.png,x,TRUE,-1,a/1.png,,FALSE,-1,b/2.png,,TRUE,1,c/3.png,X,FALSE,1,d",
        "image,label/0.png,cat/1.png,/2.png,dog/0.png,dog/2.png,owl/3.png,owl/3.png,cat",
        "image,tag 1,tag 2/0.png,cat,dog/1.png,,/2.png,owl,dog/3.png,owl,cat",
    ],
)
def test_tags_in_any_layout(folder, content):
    source = read(folder, content, pb.TAGS)
    assert source.class_names == ("cat", "dog", "owl")
    assert source.all_labels().tolist() == TAGS
    assert [source.file_of(index).stem for index in range(4)] == list("0123")


def test_a_tag_may_have_several_words(folder):
    source = read(folder, "image,tags/0.png,barn owl/1.png,red fox/2.png,", pb.TAGS)
    assert source.class_names == ("barn owl", "red fox")


@pytest.mark.parametrize(
    "content",
    [
        "image,mass,note/0.png,1250.5,a/1.png,-.5,b/2.png,3e2,c",
        "image;mass/0.png;1.250,5/1.png;-0,5/2.png;300",
        'image,mass/0.png,"1,250.5"/1.png,\u22120.5/2.png,300',
        "image\tmass/0.png\t1 250,5/1.png\t-0,5/2.png\t+300",
    ],
)
def test_numbers_in_any_notation(folder, content):
    source = read(folder, content, pb.NUMBER)
    assert (source.class_names, source.all_labels().tolist()) == (("mass",), [[1250.5], [-0.5], [300]])


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("", "3: the column 'mass' is empty"),
        ("3 kg", "holds '3 kg'"),
        ("nan", "'nan'"),
        ("1,250", "thousands"),
    ],
)
def test_a_cell_that_is_no_clear_number_is_refused(folder, cell, cause):
    with pytest.raises(ResnetError, match=cause):
        read(folder, f"image;mass/0.png;2/1.png;{cell}/2.png;4", pb.NUMBER)


@pytest.mark.parametrize(("table", "flag"), [("tags.csv", "-task tags"), ("sizes.csv", "-task number")])
def test_a_refusal_names_the_task(folder, table, flag):
    with pytest.raises(ResnetError, match=flag):
        describe(folder / table, given=Reading(label_columns=("2",)))


def test_a_test_table_is_matched_by_name(folder):
    (folder / "train.csv").write_text("image,a,b\n0.png,1,20\n1.png,2,30\n")
    (folder / "val.csv").write_text("B,other,image,A\n40,7,2.png,3\n")
    data = describe(folder / "train.csv", given=Reading(task=pb.NUMBER))
    assert data.test.source.all_labels().tolist() == [[3, 40]]


def test_a_rare_tag_falls_on_both_sides_of_the_holdout(folder):
    rows = [f"{number}.png,common{';rare' * (number < 2)}" for number in range(40)]
    (folder / "rare.csv").write_text("\n".join(rows))
    data = describe(folder / "rare.csv", given=Reading(task=pb.TAGS))
    assert [part.source.all_labels().sum(axis=0).tolist() for part in (data.train, data.test)] == [
        [31, 1],
        [9, 1],
    ]


def test_mixup_blends_measurements_as_it_blends_images(tmp_path):
    levels = np.arange(4) * 60
    np.savez(tmp_path / "set.npz", images=np.uint8(levels[:, None, None] * np.ones((5, 5))), labels=levels)
    definition = f"""type: "Data" top: "data" top: "label" transform_param {{ mixup: 5 }}
        data_param {{ source: "{(tmp_path / "set.npz").as_posix()}"
                      backend: NPZ task: NUMBER batch_size: 4 }}"""
    feed = open_feed(text.parse(definition, pb.LayerParameter(), tmp_path), pb.TRAIN, seed=1)
    images, labels = (np.zeros(shape, np.float32) for shape in feed.shapes)
    feed.fill(0, [images, labels])
    assert not np.allclose(labels[:, 0], levels)
    np.testing.assert_allclose(labels[:, 0], images.mean(axis=(1, 2, 3)), atol=1e-3)

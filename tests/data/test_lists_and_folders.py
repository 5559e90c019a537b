import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from resnet_cli.config import schema as pb
from resnet_cli.data import describe
from resnet_cli.data.sources.tables.columns import Reading
from resnet_cli.data.sources.tables.lists import open_list
from resnet_cli.errors import ResnetError
from tests.support.data_sets import class_folders, image_layer, noise, read, save

FILES = ["a.png", "my cat, 2.PNG", "sub/猫.png"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("listed")
    for name in FILES:
        save(root / name, noise(4, 4, 3))
    return root


def listed(folder, text, root="", **options):
    (folder / "list.txt").write_bytes(text.encode() if isinstance(text, str) else text)
    return open_list(folder / "list.txt", Reading(root), **options)


def files_of(source):
    return [source.file_of(index) for index in range(source.size)]


@pytest.mark.parametrize(
    "text",
    [
        "a.png 1\nmy cat, 2.PNG 0\nsub/猫.png 2",
        "\ufeff# résumé\r\n  a.png   1 \r\n\r\nmy cat, 2.PNG\t0\t\r\nsub\\猫.png 2\r\n\r\n",
        'path,label\na.png,1\n"my cat, 2.PNG",0\nsub/猫.png, 2\n,\n',
        "sep=;\nOur photos;\n;\nFile;Class\na.png;1,0\nmy cat, 2.PNG;0;\nsub/猫.png;2",
        'Label,Image\n"1","a.png"\n"0","my cat, 2.PNG"\n"2","sub/猫.png"',
        "id\tfile\tlabel\tnote\n7\ta.png\t1.0\t\n8\tmy cat, 2.PNG\t0.0\tblurred\n9\tsub/猫.png\t2.0\tok",
        ',image,flower\n0,a.png,1\n1,"my cat, 2.PNG",0\n2,sub/猫.png,2',
        "file label\n'a.png' 1\n\"my cat, 2.PNG\" 0\nsub/猫.png 2",
        "a.png sea lion\nmy cat, 2.PNG cat\nsub/猫.png Zebra",
    ],
)
def test_lists_as_people_save_them(folder, text):
    source = listed(folder, text)
    assert files_of(source) == [folder / name for name in FILES]
    assert source.all_labels().tolist() == [1, 0, 2]


def test_names_that_differ_only_in_case_are_one_class(folder, caplog):
    source = listed(folder, "a.png,Dog\na.png,<b>=1+1\na.png,dog ")
    assert (source.class_names, source.all_labels().tolist()) == (("<b>=1+1", "Dog"), [1, 0, 1])
    assert "'dog' is taken as 'Dog'" in caplog.text
    assert listed(folder, "a.png,a\na.png,A").class_names == ("A", "a")


def test_a_test_list_uses_the_training_class_map(folder):
    assert listed(folder, "a.png dog", class_names=["cat", "dog"]).all_labels().tolist() == [1]
    with pytest.raises(ResnetError, match=r"list\.txt:1: 'dogg' is not one.*Did you mean 'dog'"):
        listed(folder, "a.png dogg", class_names=["cat", "dog"])


@pytest.mark.parametrize("root", ["sub/", "sub"])
def test_root_folder(folder, root):
    assert files_of(listed(folder, "猫.png 0", root=root)) == [folder / FILES[2]]


@pytest.mark.parametrize("root", ["list", "images"])
def test_bare_names_are_found_in_the_usual_folders(tmp_path, root):
    image = save(tmp_path / root / "a.png", noise(4, 4, 3))
    assert files_of(listed(tmp_path, "a.png 0")) == [image]


def test_a_name_found_in_two_places_is_refused(folder, tmp_path, monkeypatch):
    save(tmp_path / "a.png", noise(4, 4, 3))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ResnetError, match="could mean both"):
        listed(folder, "a.png 0")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n \npath,label\n", "lists no images"),
        ("a.png 0\nmy cat, 2.PNG\n", ":2: 'my cat, 2.PNG' has no label"),
        ("a.png 0\na.png O\n", ":2: the label 'O' is a name"),
        ("a.png 1.5", ":1: the label '1.5' is not"),
        ("a.png 1.000", ":1: the label '1.000' is not"),
        ("a.png 1e99", ":1: the label '1e99' is not"),
        ("id,path\n1,a.png", ":2: 'a.png' has no label"),
        ("a.png,3,4", ":1: the label could be in any"),
        ("a.png 0".encode("utf-16"), "not UTF-8"),
    ],
)
def test_bad_lists_name_the_line(folder, text, message):
    with pytest.raises(ResnetError, match=message):
        listed(folder, text)


def test_a_misspelt_first_line_is_not_taken_for_a_header(folder):
    assert listed(folder, "a.pnf cat\na.png dog").size == 2


@given(
    text=st.sampled_from(["a.png 0\nsub/猫.png 1\n", 'path,label\na.png,cat\n"my cat, 2.PNG",dog\n']),
    edits=st.lists(
        st.tuples(st.integers(0, 50), st.integers(0, 3), st.text("\"',;|\t\n\r #.-e9a/\\\0é", max_size=3))
    ),
)
def test_a_mutated_list_gives_a_batch_or_an_error(folder, text, edits):
    for place, removed, inserted in edits[:3]:
        text = text[:place] + inserted + text[place + removed :]
    (folder / "list.txt").write_bytes(text.encode())
    try:
        assert np.isfinite(read(image_layer(folder / "list.txt"))[0]).all()
    except ResnetError as error:
        assert "list.txt" in str(error)


def test_labels_from_one_do_not_shift_the_class_names(tmp_path, caplog):
    (tmp_path / "classes.txt").write_text("cat\ndog\n")
    assert listed(tmp_path, "a.png 0\nb.png 1").class_names == ("cat", "dog")
    assert listed(tmp_path, "a.png 1\nb.png 2").class_names == ()
    assert "names only 0 to 1" in caplog.text


def test_the_lumos_pair(tmp_path):
    for number, label in enumerate(["2\n", "0 1 0", "1.0,0.0,0.0\r\n"]):
        save(tmp_path / f"{number}.png", noise(4, 4, 3))
        (tmp_path / f"{number}.txt").write_text(label)
    (tmp_path / "train.txt").write_text("0.png\n1.png\n2.png\n")
    (tmp_path / "train_label.txt").write_text("0.txt\n1.txt\n2.txt\n")
    assert read(image_layer(tmp_path / "train.txt"))[1].tolist() == [2, 1, 0]
    (tmp_path / "other.txt").write_text("0.txt\n1.txt\n")
    with pytest.raises(ResnetError, match=r"lists 3 images, but .*other\.txt lists 2"):
        read(image_layer(tmp_path / "train.txt", label_source=str(tmp_path / "other.txt")))
    (tmp_path / "1.txt").write_text("0 1 1")
    with pytest.raises(ResnetError, match=r"train_label\.txt:2: .*not a class index or a one-hot row"):
        read(image_layer(tmp_path / "train.txt"))


def test_train_and_val_share_one_class_map(tmp_path):
    class_folders(tmp_path / "Train", {"ant": 2, "bee": 1, "cow": 1})
    class_folders(tmp_path / "valid", {"Cow": 1})
    for path in (tmp_path, tmp_path / "Train"):
        data = describe(path)
        assert (data.class_names, data.train.size, data.shape) == (("ant", "bee", "cow"), 4, None)
        assert data.test.source.all_labels().tolist() == [2]
    assert read(image_layer(tmp_path), pb.TEST)[1].tolist() == [2]
    class_folders(tmp_path / "valid", {"yak": 1})
    with pytest.raises(ResnetError, match="'yak' is not one of the 3 known classes"):
        describe(tmp_path)


@pytest.mark.parametrize(
    ("train", "test"),
    [("training_set", "test_set"), ("seg_train/seg_train", "seg_test/seg_test"), ("TrainData", "ValData")],
)
def test_parts_with_longer_names_are_not_taken_for_classes(tmp_path, train, test):
    class_folders(tmp_path / train, {"ant": 2, "bee": 1})
    class_folders(tmp_path / test, {"bee": 1})
    data = describe(tmp_path)
    assert (data.class_names, data.train.size, data.test.size) == (("ant", "bee"), 3, 1)


def test_a_test_folder_without_classes_is_passed_over(tmp_path):
    class_folders(tmp_path, {"train/ant": 5, "train/bee": 5, "test": 3})
    for path in (tmp_path, tmp_path / "train"):
        data = describe(path)
        assert (data.class_names, data.train.size, data.test.size) == (("ant", "bee"), 8, 2)


def test_a_class_may_be_called_train(tmp_path):
    layout = {"car": 2, "test tube": 2, "train": 2, "train station/platform": 2}
    assert describe(class_folders(tmp_path, layout)).classes == 4
    class_folders(tmp_path, {"train/steam": 2, "train/diesel": 2})
    with pytest.raises(ResnetError, match="could be the training set, or a class like 'car'"):
        describe(tmp_path)


def test_hidden_and_stray_files_are_skipped(tmp_path, caplog):
    root = class_folders(tmp_path / "train", {"10": 1, "9": 1, "9/more": 1, ".cache": 1, "__MACOSX": 1})
    (root / "empty").mkdir()
    (root / "9" / "loop").symlink_to(root / "9")
    for name in ("._0.png", "Thumbs.db", "notes.txt", "camera.NEF"):
        (root / "9" / name).write_text("no image")
    assert read(image_layer(root))[1].tolist() == [1, 0, 0]
    assert "left out camera raw files" in caplog.text


def test_a_lone_folder_is_split_by_class_with_copies_on_one_side(tmp_path):
    class_folders(tmp_path, {"a": 10, "b": 20, "single": 1})
    for number in range(10):
        shutil.copy(tmp_path / "a" / f"{number}.png", tmp_path / "a" / f"copy {number}.png")
    data = describe(tmp_path)
    train, test = ({file.read_bytes() for file in files_of(part.source)} for part in (data.train, data.test))
    assert not train & test and data.train.size + data.test.size == 41
    assert np.bincount(data.test.source.all_labels()).tolist() == [4, 4]
    by_default = read(image_layer(tmp_path))[0]
    assert np.array_equal(by_default, read(image_layer(**data.test.fields))[0])
    assert not np.array_equal(by_default, read(image_layer(tmp_path, holdout_seed=1))[0])


def test_describe_finds_the_test_list(tmp_path):
    class_folders(tmp_path, {".": 3})
    (tmp_path / "train.csv").write_text("0.png,cat\n1.png,dog\n")
    (tmp_path / "val.csv").write_text("2.png,dog\n")
    data = describe(tmp_path)
    assert (data.kind, data.classes, Path(data.test.fields["source"]).name) == ("list", 2, "val.csv")
    assert data.test.source.all_labels().tolist() == [1]


@pytest.mark.parametrize(
    "layout", [{".": 2}, {"train": 2, "val": 2}, {"x_train": 2, "x_test": 2}, {"images": 2}]
)
def test_images_without_class_folders_are_refused(tmp_path, layout):
    with pytest.raises(ResnetError, match=r"class folder|each class"):
        describe(class_folders(tmp_path, layout))


@pytest.mark.parametrize(
    ("file", "given", "message"),
    [
        ("photos.ZIP", "photos.ZIP", "Unpack it"),
        ("data.mdb", "data.mdb", "Give its folder"),
        ("data_batch_1", ".", "CIFAR's Python version"),
        ("CURRENT", ".", "LevelDB"),
    ],
)
def test_what_only_looks_like_a_set_is_named(tmp_path, file, given, message):
    (tmp_path / file).write_bytes(b"\x80")
    with pytest.raises(ResnetError, match=message):
        describe(tmp_path / given)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_folder_names_that_no_snapshot_could_hold_are_refused(tmp_path):
    class_folders(tmp_path, {"caf\udce9/a": 2, "caf\udce9/b": 2, "tea": 2})
    for path in (tmp_path, tmp_path / "caf\udce9"):
        with pytest.raises(ResnetError, match="not UTF-8"):
            describe(path)

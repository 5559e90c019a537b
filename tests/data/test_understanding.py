"""What gen-net and the data commands make of a set: what they read, what they show and what they refuse."""

import json
import pickle
import re
import shutil
import subprocess
import sys
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from resnet_cli.config import load_net
from tests.support.data_sets import data_layer, image_layer, noise, read, save
from tests.support.layouts import build, expanded, gen_net, parts, resnet

ANTS_AND_BEES = {f"{n}.png": "ant" if n < 3 else "bee" for n in range(6)}


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def classes_read():
    train, test = parts()
    return train | test


@pytest.mark.parametrize(
    "lines",
    [
        ["id,label", "{0..2},ant", "{3..5},bee"],
        ["id;kind", "00{0..2};ant", "{3..5}.0;bee"],
        ["Image,Id", "{0..2}.PNG,ant", "{3..5}.png,bee"],
        ["#,Path,ClassId,Label name", "1,{0..2}.png,7,ant", "2,{3..5}.png,9,bee"],
        ["file, ant, bee", "{0..2}.png, 1, 0", "{3..5}.png, 0, 1"],
        ["Survey,2024", "file,note,choice", '0.png,"two\nlines",ant', "{1,2}.png,,ant", "{3..5}.png,,bee"],
        ["path,label", "C:\\Users\\me\\{0..2}.png,ant", "/data/upload/{3..5}.png,bee"],
        ["{0..2} ant", "{3..5} bee"],
        ["number class path", "7 ant {0..2}.png", "8 bee {3..5}.png"],
        [",id,label,usage", *(f"{5 - n},{n},{name},casual" for n, name in enumerate(ANTS_AND_BEES.values()))],
        ["file,ant,bee", "{0..2}.png,1.0e+00,0", "{3..5}.png,0,1.0e+00"],
        ["ant {0..2}.png", "bee {3..5}.png"],
    ],
)
def test_tables_as_they_come(lines):
    build("{0..5}.png", {"all.csv": lines})
    gen_net("d/all.csv")
    assert classes_read() == ANTS_AND_BEES


def test_a_table_that_says_more_than_the_folders_is_used():
    build(
        "train/day/{0,3}.png",
        "train/night/{1,2,4,5}.png",
        {"train.csv": ["id,label", "{0..2},ant", "{3..5},bee"]},
    )
    gen_net()
    assert {Path(file).name: label for file, label in classes_read().items()} == ANTS_AND_BEES


def test_a_few_images_in_another_folder_are_found(monkeypatch):
    monkeypatch.setattr("resnet_cli.data.tools.settle._TRIED_ROWS", 2)
    build("a/{0,1,3,4,5}.png", "b/2.png", {"all.csv": ["id,label", "{0..2},ant", "{3..5},bee"]})
    gen_net("d/all.csv")
    assert classes_read()["b/2.png"] == "ant"


def test_accents_match_in_either_spelling():
    on_disk = unicodedata.normalize("NFD", "café/é{0..3}.png")
    build(on_disk, {"all.csv": ["café/é{0,1}.png,a", "café/é{2,3}.png,b"]})
    gen_net("d/all.csv")
    assert sorted(unicodedata.normalize("NFD", file) for file in classes_read()) == expanded(on_disk)


@pytest.mark.parametrize(
    ("title", "train", "test"),
    [("split", "train", "test"), ("x", "Training", "val"), ("is_valid", "False", "True")],
)
def test_a_split_column_is_obeyed(title, train, test):
    rows = [f"{{0,1}}.png,ant,{train}", f"2.png,ant,{test}", f"{{3,4}}.png,bee,{train}", f"5.png,bee,{test}"]
    build("{0..5}.png", {"all.csv": [f"file,label,{title}", *rows]})
    assert f"rows with '{test}' in column '{title}'" in gen_net("d/all.csv")
    assert parts()[1] == {"2.png": "ant", "5.png": "bee"}
    gen_net("d/all.csv -holdout 0.5")
    assert sorted(classes_read()) == expanded("{0,1,3,4}.png")
    assert "train_lmdb: 4 images" in resnet("data convert d/all.csv db")


@pytest.mark.parametrize(
    "rows", [["image", "{6..8}.png"], ["image,label", "{6..8}.png,"], ["image,label", "{6..8}.png,ant"]]
)
def test_a_test_table_without_real_labels_is_left_aside(rows):
    build("{0..8}.png", {"train.csv": ["image,label", "{0..2}.png,ant", "{3..5}.png,bee"], "test.csv": rows})
    assert "test.csv, which has no labels" in gen_net()
    assert classes_read() == ANTS_AND_BEES


@pytest.mark.parametrize(("ant", "bee"), [(0, 1), ("ant", "bee")])
def test_a_flat_val_folder_has_its_labels_in_a_list(ant, bee):
    build("train/{ant,bee}/{0,1}.png", "val/v{0,1}.png", {"val.txt": [f"v0.png {bee}", f"v1.png {ant}"]})
    for arguments in "d", "d/train", "d/train -test-data d/val":
        gen_net(arguments)
        assert parts()[1] == {"val/v0.png": "bee", "val/v1.png": "ant"}


@pytest.mark.parametrize(
    ("labels", "names", "expected"),
    [
        ((1456, 70), [], ("1456", "70")),
        ((-1, 1), [], ("-1", "1")),
        ((1, 2), ["ant", "bee"], ("ant", "bee")),
        ((1456, 70), ["id,name", "70,bee", "1456,ant"], ("ant", "bee")),
        *(
            ((0, 1), [heading, "ant", "bee"], ("ant", "bee"))
            for heading in ("# kinds", "Classes", "label", "Ours:")
        ),
        ((0, 1), ["label", "neck"], ("label", "neck")),
        ((0, 1), ["1 star", "2 stars"], ("1 star", "2 stars")),
    ],
)
def test_numbers_get_their_names(labels, names, expected):
    build(
        "{0..5}.png",
        {"all.txt": [f"{{0..2}}.png {labels[0]}", f"{{3..5}}.png {labels[1]}"], "classes.txt": names},
    )
    assert " 2 classes" in gen_net("d/all.txt")
    assert classes_read() == {f"{n}.png": expected[n // 3] for n in range(6)}


def test_a_caffe_config_keeps_gaps_and_placeholders():
    build("{0..2}.png", {"gaps.txt": ["0.png 3", "{1,2}.png 70"], "zeros.txt": ["{0..2}.png 0"]})
    assert read(image_layer("d/gaps.txt"))[1].tolist() == [3, 70, 70]
    assert read(image_layer("d/zeros.txt"))[1].tolist() == [0, 0, 0]
    resnet("data convert d/gaps.txt db")
    assert read(data_layer("db"))[1].tolist() == [3, 70, 70]


@pytest.mark.parametrize(
    "names",
    [
        ("hot dog", "dog", "cat"),
        ("white king", "black king", "white pawn", "black pawn", "board"),
        ("7", "A", "B"),
    ],
)
def test_unusual_names_are_still_classes(names):
    build("{0..4}{a,b}.png", {"all.csv": [f"{n}{{a,b}}.png,{name}" for n, name in enumerate(names)]})
    gen_net("d/all.csv")
    assert set(classes_read().values()) == set(names)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["{0..5}.png 0"], "only one class"),
        (["{0..2}.png 0 1 1", "{3..5}.png 1 0 0"], "several labels"),
        (["file,tags", "{0..2}.png,ant;bee", "{3..5}.png,bee"], "several labels"),
        (["file,labels", "{0,1}.png,ant", "{2,3}.png,bee", "{4,5}.png,ant bee"], "several labels"),
        (["file,label", "{0..5}.png,ant", "{3..5}.png,bee"], "'3.png' has several labels"),
        (["file,mass", "{0..2}.png,1.5", "{3..5}.png,2.25"], "measurements such as 1.5"),
        (["file,mass", *(f"{n}.png,{n * n + 40}" for n in range(6))], "look like measurements"),
        (
            ["file,kind,site", "{0..2}.png,ant,x", "{3,4}.png,bee,x", "5.png,bee,y"],
            "'kind'.*'site'.*-label-column",
        ),
        (["file,class,category", "{0..2}.png,ant,x", "{3,4}.png,bee,x", "5.png,bee,y"], "-label-column"),
        (["left,right,label", "0.png,1.png,ant", "2.png,3.png,bee"], "-image-column"),
        (["file,label", "x{0..2}.png,ant", "x{3..5}.png,bee"], "not found.*-root"),
        (["file,label", "{0..2}.png,ant", "{3..6}.png,bee"], r"csv:8: .*6\.png.*not found"),
        (["file,label", '0.png,"ant', "{1..5}.png,bee"], "csv:2: a quote"),
        (["label," + ",".join(["pixel"] * 100), ",".join(map(str, range(101)))], "pixel values"),
    ],
)
def test_tables_that_are_refused(lines, message):
    build("{0..5}.png", {"all.csv": lines})
    assert re.search(message, gen_net("d/all.csv", status=1))


def test_an_unknown_title_in_classes_txt_shifts_no_name():
    build(
        "{0..3}.png", {"all.txt": ["{0,1}.png 0", "{2,3}.png 1"], "classes.txt": ["My insects", "ant", "bee"]}
    )
    assert "If 'My insects' is a heading" in gen_net("d/all.txt", status=1)


def test_flags_settle_what_is_ambiguous():
    rows = ["a,b,c,d", "{0..2},9,ant,x", "{3,4},9,bee,x", "5,9,bee,y"]
    build("{day,night}/{0..5}.png", "other/bee/0.png", {"all.csv": rows})
    message = gen_net("d/all.csv", status=1)
    assert "-root" in message and "-label-column" in message
    flags = "-root d/night -image-column 1 -label-column C -test-data d/other"
    gen_net(f"d/all.csv {flags}")
    assert parts() == [{f"night/{x}": y for x, y in ANTS_AND_BEES.items()}, {"other/bee/0.png": "bee"}]
    assert json.loads(resnet(f"data check d/all.csv {flags} -json"))["classes"] == [
        ["ant", 3, 0],
        ["bee", 3, 1],
    ]
    assert "test_lmdb: 1 images" in resnet(f"data convert d/all.csv db {flags}")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (["fold{1,2}/{ant,bee}/{0,1}.png"], "folds"),
        (["{,copy/}{ant,bee}/{0,1}.png"], "copy holds the classes again"),
        (["data/{ant,bee}/{0,1}.png", "val_256/0.png"], "part of a set"),
        (
            ["images/{0,1}.png", {"all.csv": ["id,label", "0,ant", "1,bee,wasp"]}],
            "csv:3: the row has more cells",
        ),
        (["{images,masks}/{0..3}.png"], r"images \(images\) beside their annotations"),
        (["{ant,bee}/{images,masks}/{0,1}.png"], "ant holds images"),
        (["{ant,bee}/{train,test}/{0,1}.png"], "inside a class"),
        (["{ant,bee}/{0,1}.png", {"cow/0.NEF": [""]}], "'cow' would vanish.*camera raw"),
        ([{"ant/0.dcm": [""], "bee/0.dcm": [""]}], "DICOM"),
    ],
)
def test_folders_that_are_refused(content, message):
    build(*content)
    assert re.search(message, gen_net(status=1))


def test_the_same_folders_in_each_may_be_the_classes():
    build("{colour,grey}/{ant,bee,cow}/{0,1}.png")
    assert "-label-column folder" in gen_net(status=1)
    assert "Folders inside a class belong to it" in gen_net("d -label-column folder")
    assert set(classes_read().values()) == {"colour", "grey"}


def test_pickles_are_named():
    Path("d").mkdir()
    Path("d/train").write_bytes(pickle.dumps({}))
    assert "pickles" in gen_net(status=1)


def test_the_advice_for_labels_in_file_names_works():
    build("{ant,sea_lion}.{0..2}.png")
    script = re.search(r'python -c "(.*)"', gen_net(status=1))[1]
    subprocess.run([sys.executable, "-c", script], cwd="d", check=True)
    gen_net()
    assert classes_read() == {file: file.split(".")[0] for file in expanded("{ant,sea_lion}.{0..2}.png")}


def test_gen_net_shows_what_it_understood():
    build("{train,val,test}/{ant,bee}/0.png", "train/{ant/1,loose}.png", {"train/cow/notes.txt": [""]})
    lines = [" ".join(line.replace("\\", "/").split()) for line in gen_net().splitlines()]
    assert lines[lines.index("train test class") : -2] == [
        "train test class",
        "2 1 ant",
        "1 1 bee",
        "Training images: the class folders in d/train",
        "Test images: the class folders in d/val",
        "Left out: 2 images in d/test",
        "Left out: 1 image in d/train",
        "Left out: 1 other file: notes.txt",
        "Left out: the folders without images in d/train: cow",
    ]


@pytest.mark.parametrize(
    "arrays",
    [
        lambda x, y: dict(
            train_images=x[:6], train_labels=y[:6, None], test_images=x[6:], test_labels=y[6:, None]
        ),
        lambda x, y: dict(
            x_train=x[:6].transpose(0, 3, 1, 2),
            y_train=y[:6] * 5 + 1,
            x_val=x[6:].transpose(0, 3, 1, 2),
            y_val=y[6:] * 5 + 1,
        ),
        lambda x, y: dict(X=x[:6] / 255, y=np.eye(2)[y[:6]], X_test=x[6:] / 255, y_test=np.eye(2)[y[6:]]),
    ],
)
def test_npz_arrays_are_read(arrays):
    images, labels = noise(8, 32, 32, 3), np.arange(8) % 2
    np.savez("set.npz", **arrays(images, labels))
    assert "2 classes, 6 training and 2 test" in gen_net("set.npz")
    layer = load_net("run/net.cfg").layer[1]
    layer.transform_param.ClearField("mean_value")
    layer.transform_param.ClearField("std_value")
    found = read(layer)
    assert np.array_equal(found[0], images[6:].transpose(0, 3, 1, 2)) and found[1].tolist() == [0, 1]


def test_check_finds_resized_copies_and_one_picture_under_two_labels():
    for seed, name in enumerate(expanded("{train,val}/{ant,bee}/{0,1}.png")):
        save(
            Path("d", name),
            np.asarray(Image.fromarray(noise(8, 8, 3, seed=seed)).resize((96, 96), Image.BICUBIC)),
        )
    Image.open("d/train/ant/0.png").resize((64, 64)).save("d/val/ant/small.jpg", quality=90)
    shutil.copy("d/train/ant/1.png", "d/train/bee/same.png")
    found = json.loads(resnet("data check d -json").replace("\\\\", "/"))
    assert found["duplicates"] == [["d/train/ant/0.png", "d/val/ant/small.jpg"]]
    assert found["copies"] == [["d/train/ant/1.png", "d/train/bee/same.png"]]
    assert found["conflicts"] == [[["d/train/ant/1.png", "ant"], ["d/train/bee/same.png", "bee"]]]

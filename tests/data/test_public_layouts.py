"""Public sets in miniature, laid out as they are published."""

from typing import NamedTuple

import pytest

from tests.support.layouts import build, expanded, gen_net, parts


class Set(NamedTuple):
    content: list
    classes: dict  # the files of each class, in either part
    test: str | None = None  # the test files; None for a holdout
    flags: str = ""


SETS = {
    "APTOS 2019": Set(
        [
            "train_images/0a{0..9}.png",
            "test_images/0b{0..3}.png",
            {
                "train.csv": ["id_code,diagnosis", "0a{0..4},0", "0a{5..9},1"],
                "test.csv": ["id_code", "0b{0..3}"],
                "sample_submission.csv": ["id_code,diagnosis", "0b{0..3},0"],
            },
        ],
        {0: "train_images/0a{0..4}.png", 1: "train_images/0a{5..9}.png"},
    ),
    "Caltech-101": Set(
        [
            "101_ObjectCategories/{ant,lamp}/image_000{1..4}.jpg",
            {"Annotations/ant/annotation_0001.mat": [""]},
        ],
        {name: f"101_ObjectCategories/{name}/image_000{{1..4}}.jpg" for name in ("ant", "lamp")},
        flags="-data d/101_ObjectCategories",
    ),
    "Chest X-ray (pneumonia)": Set(
        ["chest_xray/{,chest_xray/}{train,val,test}/{NORMAL,PNEUMONIA}/{0..1}.jpeg"],
        {name: f"chest_xray/{{train,val}}/{name}/{{0..1}}.jpeg" for name in ("NORMAL", "PNEUMONIA")},
        "chest_xray/val/{NORMAL,PNEUMONIA}/{0..1}.jpeg",
    ),
    "CIFAR-10 on Kaggle": Set(
        ["{train,test}/{1..8}.png", {"trainLabels.csv": ["id,label", "{1..4},frog", "{5..8},truck"]}],
        {"frog": "train/{1..4}.png", "truck": "train/{5..8}.png"},
    ),
    "DomainNet": Set(
        [
            "clipart/{axe,bat}/c{0..3}.jpg",
            {
                "clipart_train.txt": ["clipart/axe/c{0..2}.jpg 0", "clipart/bat/c{0..2}.jpg 1"],
                "clipart_test.txt": ["clipart/axe/c3.jpg 0", "clipart/bat/c3.jpg 1"],
            },
        ],
        {0: "clipart/axe/c{0..3}.jpg", 1: "clipart/bat/c{0..3}.jpg"},
        "clipart/{axe,bat}/c3.jpg",
    ),
    "FairFace": Set(
        [
            "train/{1..4}.jpg",
            "val/{1..2}.jpg",
            {
                "fairface_label_train.csv": [
                    "file,age,gender,service_test",
                    "train/{1,2}.jpg,3-9,Male,True",
                    "train/3.jpg,3-9,Female,False",
                    "train/4.jpg,20-29,Female,True",
                ],
                "fairface_label_val.csv": [
                    "file,age,gender,service_test",
                    "val/1.jpg,3-9,Male,True",
                    "val/2.jpg,3-9,Female,True",
                ],
            },
        ],
        {"Male": "{train/1,train/2,val/1}.jpg", "Female": "{train/3,train/4,val/2}.jpg"},
        "val/{1..2}.jpg",
        "-label-column gender",
    ),
    "FGVC-Aircraft": Set(
        [
            "data/images/10{0..5}.jpg",
            {
                "data/images_variant_train.txt": ["10{0,1} 707-320", "10{2,3} Cessna 172"],
                "data/images_variant_val.txt": ["104 707-320", "105 Cessna 172"],
                "data/images_val.txt": ["10{4,5}"],
            },
        ],
        {"707-320": "data/images/10{0,1,4}.jpg", "Cessna 172": "data/images/10{2,3,5}.jpg"},
        "data/images/10{4,5}.jpg",
    ),
    "Food-101": Set(
        [
            "images/{pho,tacos}/{1..3}.jpg",
            {
                "meta/train.txt": ["{pho,tacos}/{1,2}"],
                "meta/test.txt": ["{pho,tacos}/3"],
                "meta/classes.txt": ["pho", "tacos"],
                "meta/labels.txt": ["Pho", "Tacos"],
            },
        ],
        {name: f"images/{name}/{{1..3}}.jpg" for name in ("pho", "tacos")},
        "images/{pho,tacos}/3.jpg",
    ),
    "Fruits-360": Set(
        ["{Training,Test}/{Apple Red 1,Apple Red 2}/{0..1}_100.jpg", "test-multiple_fruits/bowl.jpg"],
        {name: f"{{Training,Test}}/{name}/{{0..1}}_100.jpg" for name in ("Apple Red 1", "Apple Red 2")},
        "Test/Apple Red {1,2}/{0..1}_100.jpg",
    ),
    "GTSRB": Set(
        [
            "Train/{0,1,10}/{0..1}.png",
            "Test/0{0,1}.png",
            "Meta/{0,1,10}.png",
            {
                "Train.csv": [
                    "Width,ClassId,Path",
                    "8,0,Train/0/{0,1}.png",
                    "8,1,Train/1/{0,1}.png",
                    "8,10,Train/10/{0,1}.png",
                ],
                "Test.csv": ["Width,ClassId,Path", "8,10,Test/00.png", "8,0,Test/01.png"],
            },
        ],
        {
            "0": "{Train/0/0,Train/0/1,Test/01}.png",
            "1": "Train/1/{0,1}.png",
            "10": "{Train/10/0,Train/10/1,Test/00}.png",
        },
        "Test/0{0,1}.png",
    ),
    "GTSRB, from its makers": Set(
        [
            "Final_Training/Images/0000{0,1}/{0,1}.ppm",
            "Final_Test/Images/t{0,1}.ppm",
            {"GT-final_test.csv": ["Filename;Width;ClassId", "t0.ppm;8;1", "t1.ppm;8;0"]},
        ],
        {
            "00000": "Final_{Training/Images/00000/0,Training/Images/00000/1,Test/Images/t1}.ppm",
            "00001": "Final_{Training/Images/00001/0,Training/Images/00001/1,Test/Images/t0}.ppm",
        },
        "Final_Test/Images/t{0,1}.ppm",
    ),
    "HAM10000": Set(
        [
            "HAM10000_images_part_1/ISIC_{0..3}.jpg",
            "HAM10000_images_part_2/ISIC_{4..7}.jpg",
            {
                "HAM10000_metadata.csv": [
                    "lesion_id,image_id,dx,sex",
                    "HAM_1,ISIC_{0,1,4,5},nv,male",
                    "HAM_2,ISIC_{2,3,6},mel,male",
                    "HAM_3,ISIC_7,mel,female",
                ]
            },
        ],
        {
            "nv": "HAM10000_images_part_{1/ISIC_0,1/ISIC_1,2/ISIC_4,2/ISIC_5}.jpg",
            "mel": "HAM10000_images_part_{1/ISIC_2,1/ISIC_3,2/ISIC_6,2/ISIC_7}.jpg",
        },
        flags="-label-column dx",
    ),
    "Imagenette": Set(
        [
            "{train,val}/n0{1,2}/{0..1}.JPEG",
            {"noisy_imagenette.csv": ["path,noisy_labels_0,is_valid", "train/n01/0.JPEG,n01,False"]},
        ],
        {name: f"{{train,val}}/{name}/{{0..1}}.JPEG" for name in ("n01", "n02")},
        "val/n0{1,2}/{0..1}.JPEG",
    ),
    "Intel scenes": Set(
        ["{seg_train/seg_train,seg_test/seg_test}/{sea,street}/{0..1}.jpg", "seg_pred/seg_pred/{0..2}.jpg"],
        {
            name: f"{{seg_train/seg_train,seg_test/seg_test}}/{name}/{{0..1}}.jpg"
            for name in ("sea", "street")
        },
        "seg_test/seg_test/{sea,street}/{0..1}.jpg",
    ),
    "MIT Indoor 67": Set(
        [
            "Images/{bar,gym}/p{0..3}.jpg",
            {"TrainImages.txt": ["{bar,gym}/p{0,1}.jpg"], "TestImages.txt": ["{bar,gym}/p2.jpg"]},
        ],
        {name: f"Images/{name}/p{{0..2}}.jpg" for name in ("bar", "gym")},
        "Images/{bar,gym}/p2.jpg",
    ),
    "Oxford Pets": Set(
        [
            "images/{Bengal,pug}_{1..3}.jpg",
            "annotations/trimaps/{Bengal,pug}_{1..3}.png",
            {
                "annotations/trainval.txt": ["Bengal_{1,2} 6 1 2", "pug_{1,2} 26 2 17"],
                "annotations/test.txt": ["Bengal_3 6 1 2", "pug_3 26 2 17"],
            },
        ],
        {"6": "images/Bengal_{1..3}.jpg", "26": "images/pug_{1..3}.jpg"},
        "images/{Bengal,pug}_3.jpg",
    ),
    "Paddy Doctor": Set(
        [
            "train_images/blast/10{0..3}.jpg",
            "train_images/hispa/10{4..7}.jpg",
            "test_images/20{0..2}.jpg",
            {
                "train.csv": [
                    "image_id,label,variety,age",
                    "10{0..3}.jpg,blast,ADT45,45",
                    "10{4..7}.jpg,hispa,Ponni,60",
                ]
            },
        ],
        {"blast": "train_images/blast/10{0..3}.jpg", "hispa": "train_images/hispa/10{4..7}.jpg"},
    ),
    "PatchCamelyon on Kaggle": Set(
        [
            "train/f3{0..7}.tif",
            "test/a1{0..2}.tif",
            {"train_labels.csv": ["id,label", "f3{0..3},0", "f3{4..7},1"]},
        ],
        {0: "train/f3{0..3}.tif", 1: "train/f3{4..7}.tif"},
    ),
    "Places365": Set(
        [
            "data_256/{a/airfield,b/bar}/0{1,2}.jpg",
            "val_256/Places365_val_0{1,2}.jpg",
            {
                "places365_train_standard.txt": ["/a/airfield/0{1,2}.jpg 0", "/b/bar/0{1,2}.jpg 1"],
                "places365_val.txt": ["Places365_val_01.jpg 1", "Places365_val_02.jpg 0"],
                "categories_places365.txt": ["/a/airfield 0", "/b/bar 1"],
            },
        ],
        {
            0: "{data_256/a/airfield/01,data_256/a/airfield/02,val_256/Places365_val_02}.jpg",
            1: "{data_256/b/bar/01,data_256/b/bar/02,val_256/Places365_val_01}.jpg",
        },
        "val_256/Places365_val_0{1,2}.jpg",
    ),
    "Plant Pathology 2020": Set(
        [
            "images/{Train,Test}_{0..7}.jpg",
            {
                "test.csv": ["image_id", "Test_{0..7}"],
                "train.csv": [
                    "image_id,healthy,rust,scab",
                    "Train_{0..2},1,0,0",
                    "Train_{3..5},0,1,0",
                    "Train_{6,7},0,0,1",
                ],
            },
        ],
        {
            "healthy": "images/Train_{0..2}.jpg",
            "rust": "images/Train_{3..5}.jpg",
            "scab": "images/Train_{6,7}.jpg",
        },
    ),
    "SIIM-ISIC 2020": Set(
        [
            "jpeg/train/ISIC_{0..7}.jpg",
            "jpeg/test/ISIC_9.jpg",
            {
                "train/ISIC_0.dcm": [""],
                "train.csv": [
                    "image_name,patient_id,sex,benign_malignant,target",
                    "ISIC_{0..3},IP_1,male,benign,0",
                    "ISIC_{4..7},IP_2,,malignant,1",
                ],
                "test.csv": ["image_name,patient_id,sex", "ISIC_9,IP_3,male"],
            },
        ],
        {0: "jpeg/train/ISIC_{0..3}.jpg", 1: "jpeg/train/ISIC_{4..7}.jpg"},
    ),
    "State Farm drivers": Set(
        [
            "imgs/train/c0/img_{0..3}.jpg",
            "imgs/train/c1/img_{4..7}.jpg",
            "imgs/test/img_{8,9}.jpg",
            {
                "driver_imgs_list.csv": [
                    "subject,classname,img",
                    "p002,c0,img_{0..3}.jpg",
                    "p002,c1,img_{4..7}.jpg",
                ]
            },
        ],
        {"c0": "imgs/train/c0/img_{0..3}.jpg", "c1": "imgs/train/c1/img_{4..7}.jpg"},
    ),
    "SUN397": Set(
        [
            "SUN397/{a/abbey,b/bow/indoor,c/church/indoor}/sun_{0..2}.jpg",
            {
                "Training_01.txt": ["/{a/abbey,b/bow/indoor,c/church/indoor}/sun_{0,1}.jpg"],
                "Testing_01.txt": ["/{a/abbey,b/bow/indoor,c/church/indoor}/sun_2.jpg"],
            },
        ],
        {
            name: f"SUN397/{name[0]}/{name}/sun_{{0..2}}.jpg"
            for name in ("abbey", "bow/indoor", "church/indoor")
        },
        "SUN397/{a/abbey,b/bow/indoor,c/church/indoor}/sun_2.jpg",
    ),
    "Tiny ImageNet": Set(
        [
            "train/n0{1,2}/images/{0,1}.JPEG",
            "{val,test}/images/v{0,1}.JPEG",
            {
                "wnids.txt": ["n02", "n01"],
                "val/val_annotations.txt": ["v0.JPEG\tn02\t0\t32\t44\t62", "v1.JPEG\tn01\t52\t55\t57\t59"],
            },
        ],
        {
            "n01": "{train/n01/images/0,train/n01/images/1,val/images/v1}.JPEG",
            "n02": "{train/n02/images/0,train/n02/images/1,val/images/v0}.JPEG",
        },
        "val/images/v{0,1}.JPEG",
    ),
    "UC Merced": Set(
        ["UCMerced_LandUse/Images/{beach,river}/{0..3}.tif", {"UCMerced_LandUse/readme.txt": ["Land use"]}],
        {name: f"UCMerced_LandUse/Images/{name}/{{0..3}}.tif" for name in ("beach", "river")},
    ),
    "Waterbirds": Set(
        [
            "{001.Albatross,014.Bunting}/b{0..3}.jpg",
            {
                "metadata.csv": [
                    "img_id,img_filename,y,split,place",
                    "1,001.Albatross/b{0,1}.jpg,1,0,1",
                    "2,014.Bunting/b{0..2}.jpg,0,0,1",
                    "3,001.Albatross/b2.jpg,1,1,0",
                    "4,014.Bunting/b3.jpg,0,1,0",
                    "5,001.Albatross/b3.jpg,1,2,0",
                ]
            },
        ],
        {1: "001.Albatross/b{0..2}.jpg", 0: "014.Bunting/b{0..3}.jpg"},
        "{001.Albatross/b2,014.Bunting/b3}.jpg",
        "-split-column split -label-column y",
    ),
}


@pytest.mark.parametrize("name", SETS)
def test_a_public_set_gives_its_classes_and_its_split(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    content, classes, test_files, flags = SETS[name]
    build(*content)
    if flags:
        message = gen_net("d", status=1)
        assert [flag for flag in flags.split()[::2] if flag not in message] == []
    said = gen_net(f"d {flags}")
    train, test = parts()
    # Where the file system ignores letter case, a folder may be found under another spelling.
    expected = {file.lower(): label for label, files in classes.items() for file in expanded(files)}
    assert {file.lower(): label for file, label in (train | test).items()} == expected
    assert not train.keys() & test.keys()
    if test_files:
        assert sorted(map(str.lower, test)) == sorted(map(str.lower, expanded(test_files)))
    else:
        assert "held out" in said

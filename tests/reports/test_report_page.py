import re
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image

import resnet_cli
from resnet_cli.runs.metrics import read_metrics
from tests.support.fixtures import CLASSES, ITALIC

pytestmark = pytest.mark.usefixtures("reference_backend")

pytest.importorskip("matplotlib")
pytest.importorskip("jinja2")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.texts, self.rows, self._cell = set(), [], [], [], False
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]
        if tag == "tr":
            self.rows.append([])
        if tag == "td":
            self.rows[-1].append("")
            self._cell = True

    def handle_endtag(self, tag):
        self._cell &= tag != "td"

    def handle_data(self, text):
        self.texts.append(text.strip())
        if self._cell:
            self.rows[-1][-1] += text


@pytest.fixture(scope="module")
def page(photo_run, resnet):
    assert resnet("report", photo_run).stdout == f"Wrote {photo_run / 'report.html'}\n"
    return Page(photo_run / "report.html")


def test_the_page_needs_no_other_file(page):
    assert not page.tags & {"script", "link"}
    assert all(source.startswith("data:image/") for source in page.sources)
    assert sum("svg" in source[:20] for source in page.sources) == 3
    assert {"loss", "accuracy", "learning rate"} <= set(page.texts)


def test_names_stay_text(page):
    assert not page.tags & {"b", "i"}
    assert set(CLASSES) <= set(page.texts)
    assert any(re.fullmatch(rf"照片 {ITALIC}\d+\.png", text) for text in page.texts)


def test_the_matrix_and_the_mistakes_are_those_of_predict(page, photo_run, photos):
    wrong = []
    for label, folder in enumerate(sorted((photos / "val").iterdir())):
        guesses = [each.labels[0] for each in resnet_cli.predict(photo_run, folder)]
        row = next(row for row in page.rows if row[:1] == [folder.name])
        assert [int(cell or 0) for cell in row[1:4]] == np.bincount(guesses, minlength=3).tolist()
        wrong += [guess for guess in guesses if guess != label]
    # Each mistake has its picture, its heat map and its confidence, and there is one sheet of filters.
    assert sum("png" in source[:20] for source in page.sources) == 2 * min(len(wrong), 18) + 1 > 1
    best = [
        each for each in resnet_cli.predict(photo_run, photos / "val") if each.classes[0] not in each.image
    ]
    assert any(f"→ {each.classes[0]}, {each.probabilities[0]:.1%} sure" in page.texts for each in best)
    assert {"Balanced accuracy", "The net"} <= set(page.texts) and "rect" in page.tags
    assert ["conv", "Convolution", "data", "8×4×5×5", "112"] in page.rows  # noqa: RUF001


def test_runs_that_lost_their_data_or_weights_keep_their_curves(photos, train_run, tmp_path, resnet):
    copy = shutil.copytree(photos, tmp_path / "photos")
    layer = f"""type: "ImageData" transform_param {{ scale: 0.01 }}
        image_data_param {{ source: "{copy}" batch_size: 4 new_height: 5 new_width: 5 shuffle: true }}"""
    run = train_run(tmp_path / "runs" / "no data", layer)
    shutil.rmtree(copy)
    (tmp_path / "runs" / "no weights").mkdir()
    shutil.copy(run / "solver_metrics.csv", tmp_path / "runs" / "no weights")
    result = resnet("report", tmp_path / "runs", "-out", tmp_path / "new" / "both.html")
    assert result.exit_code == 0 and "was not found" in result.stderr
    page = Page(tmp_path / "new" / "both.html")
    first, second = page.rows[1:3]
    assert (first[0], second[0]) == ("no data", "no weights") and first[1:5] == second[1:5]
    assert len(page.sources) == 4 and ["fc", "InnerProduct", "conv", "4×3", "51"] in page.rows  # noqa: RUF001


def test_many_classes_get_a_picture_and_a_list(train_run, tmp_path):
    for label in range(25):
        (folder := tmp_path / "train" / f"class {label}").mkdir(parents=True)
        Image.new("RGB", (200, 200), (10 * label, 0, 0)).save(folder / "0.jpg")
    layer = f"""type: "ImageData" transform_param {{ scale: 0.01 crop_size: 5 }}
        image_data_param {{ source: "{tmp_path / "train"}" batch_size: 5 }}"""
    run = train_run(tmp_path / "run", layer, classes=25)
    page = Page(resnet_cli.report(run / "solver_iter_6.solverstate"))
    assert sum("svg" in source[:20] for source in page.sources) == 4
    assert {"Commonest confusions", "class 24", "solver_iter_6.solverstate"} <= set(page.texts)


def test_metrics_with_gaps_and_half_a_last_row(tmp_path):
    (path := tmp_path / "m.csv").write_bytes(
        b"\xef\xbb\xbfiteration,loss,lr\r\n0,2,\r\n\r\n5,nan,0.1\r\n9,1."
    )
    assert read_metrics(path) == {"iteration": {0: 0, 5: 5}, "loss": {0: 2}, "lr": {5: 0.1}}
    path.write_text("iteration,loss\n\n0,two\n")
    with pytest.raises(resnet_cli.ResnetError, match=r"m\.csv:3: .*'two'"):
        read_metrics(path)


def test_mistaken_arguments(photo_run, tmp_path, resnet):
    assert "There is no run at" in resnet("report", tmp_path).stderr
    assert "is no .html file" in resnet("report", photo_run, "-out", photo_run / "solver_metrics.csv").stderr

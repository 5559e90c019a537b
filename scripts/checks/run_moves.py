"""Random sequences of training, kills, resuming, -force, going back, and edits to the data folder.

After every move: no image that a test scored was trained on, no file of the user's has changed, the folder
stands for the line of training that ran last, and the best weights are no worse than before. What was read
and written is found by watching the loader and the disk, not by asking the run.
"""

import argparse
import gc
import logging
import os
import random
import shutil
import sys
import tempfile
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from unittest.mock import patch

import numpy as np
from PIL import Image

from resnet_cli import ResnetError, Solver, test, train
from resnet_cli.data.feeds.images import ImageFeed
from resnet_cli.engine import limits
from resnet_cli.evaluation.tester import Tester
from resnet_cli.runs.line import Line
from resnet_cli.runs.snapshot_format import read_weights
from resnet_cli.runs.weights import weights_file
from resnet_cli.system import disk
from resnet_cli.training import command, loop

NET = """
layer { name: "data" type: "ImageData" top: "data" top: "label"
        transform_param { mean_value: 128 scale: 0.01 }
        image_data_param { source: "../photos" batch_size: 6 shuffle: true new_height: 8 new_width: 8
                           cache_mb: 1 } }
layer { name: "fc" type: "InnerProduct" bottom: "data" top: "fc" inner_product_param { num_output: 2 } }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "fc" bottom: "label" top: "loss" }
"""
SOLVER = """net: "net.cfg" lr_policy: "fixed" snapshot: 2 test_iter: 1 test_interval: 3 test_whole_set: true
test_initialization: false"""
EDITS = ("add", "remove", "rename", "relabel", "move", "copy", "resave", "drop_val", "user_file")
RUNS = ("resume", "resume", "resume", "go_back", "go_back", "force", "force_from_own_weights")
# A refusal is right only for these reasons.
REFUSALS = "none can be held out|images have gone|would save over|nothing would be learnt|too few images"
REFUSALS += "|Only the run's test images|trained on the classes|no class folders|known classes"


class Killed(BaseException):
    pass


def at_once(pool, function, *arguments) -> Future:
    """In place of a thread, so that a seed always kills at the same point."""
    future = Future()
    try:
        future.set_result(function(*arguments))
    except (Exception, Killed) as problem:
        future.set_exception(problem)
    return future


@dataclass
class History:
    """Of a line of training, up to some moment."""

    trained: set[int] = field(default_factory=set)  # the pictures that the loader gave it
    weights: list[bytes] = field(default_factory=list)  # the files that it saved
    tests_on_training: bool | None = None  # whether its first test had only training images

    def copy(self) -> "History":
        return History(set(self.trained), list(self.weights), self.tests_on_training)


class World:
    def __init__(self, folder: Path, seed: int) -> None:
        self.random, self.photos, self.run = random.Random(seed), folder / "photos", folder / "run"
        self.parts = self.random.choice([["."], ["train", "val"]])
        self.keep_best = self.random.random() < 0.5
        self.run.mkdir(parents=True)
        (self.run / "net.cfg").write_text(NET, encoding="utf-8")
        (self.run / "solver.cfg").write_text(SOLVER, encoding="utf-8")
        self.pictures: dict[Path, int] = {}  # which picture each file shows
        self.users_files: dict[Path, bytes] = {}
        self.saved: dict[bytes, History] = {}  # by the content of a file of weights
        self.resumable: set[bytes] = set()  # the weights that got their state
        self.line: History | None = None  # None while a kill leaves it open which one ran last
        self.present = History()  # of the weights that are in use
        self.starting: bytes | None = None
        self.next_starting: bytes | None = None  # of a run that has not begun yet
        self.resumed = self.is_latest = False
        self.best_loss: float | None = None
        self.scored: set[int] | None = None  # during a test
        self.fuse = -1  # the steps and disk operations that are left before a kill
        self.tally: Counter[str] = Counter()
        for part in self.parts:
            for name in "ab" * (2 if part == "val" else 5):
                self.write(self.photos / part / name, self.random.getrandbits(32))

    def write(self, folder: Path, picture: int, side: int = 32, suffix: str = ".png") -> None:
        coarse = np.random.default_rng(picture).integers(0, 256, (8, 8, 3), np.uint8)
        image = Image.fromarray(coarse).resize((32, 32), Image.Resampling.BICUBIC).resize((side, side))
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"{self.random.getrandbits(40)}{suffix}"
        image.save(path, quality=90)
        self.pictures[path] = picture

    def edit(self, kind: str) -> None:
        choice = self.random.choice
        file = choice(sorted(self.pictures))
        anywhere = self.photos / choice(self.parts) / choice("ab")
        folders = {
            "relabel": file.parent.with_name("b" if file.parent.name == "a" else "a"),
            "move": anywhere,
        }
        if kind == "add":
            self.write(anywhere, self.random.getrandbits(32))
        elif kind in ("copy", "resave"):
            folder = anywhere if kind == "copy" else file.parent
            self.write(folder, self.pictures[file], choice([24, 32, 50]), choice([".bmp", ".jpg"]))
        elif kind in ("rename", "relabel", "move"):
            target = folders.get(kind, file.parent) / f"{self.random.getrandbits(40)}{file.suffix}"
            target.parent.mkdir(parents=True, exist_ok=True)
            self.pictures[file.rename(target)] = self.pictures.pop(file)
        elif kind == "drop_val":
            shutil.rmtree(self.photos / "val", ignore_errors=True)
            self.pictures = {path: picture for path, picture in self.pictures.items() if path.exists()}
        elif kind == "user_file":
            path = self.run / choice(["solver.log", "solver_metrics.csv", "notes.txt"])
            with path.open("ab") as opened:
                opened.write(b"my own line,,,,,,,,,,,,,\n")
            self.users_files[path] = path.read_bytes()
        if kind in ("remove", "resave"):
            file.unlink()
            del self.pictures[file]
        self.best_loss = None

    def train(self, kind: str) -> None:
        choice, states = self.random.choice, sorted(self.run.glob("*.solverstate"))
        models = sorted(self.run.glob("*.caffemodel"))
        whole = [state for state in states if state.with_suffix(".caffemodel").exists()]
        snapshot = choice(whole) if kind == "go_back" and whole else None if "force" in kind else "latest"
        weights = [choice(models)] if kind == "force_from_own_weights" and models else []
        reached = max((int(state.stem.rpartition("_")[2]) for state in states), default=0)
        fields = dict(
            max_iter=self.random.randint(1, 5) + (reached if snapshot == "latest" else 2),
            base_lr=choice([1e-3, 1e-2, 1e-1]),
            keep_last=choice([0, 0, 1, 2]),
            keep_best=str(self.keep_best).lower(),
            random_seed=1,
        )
        self.next_starting = weights[0].read_bytes() if weights else None
        self.present = History(set(self.saved[self.next_starting].trained) if self.next_starting else set())
        self.resumed, self.is_latest = False, snapshot == "latest"
        self.fuse = choice([-1, self.random.randint(1, 14)])
        try:
            with patch.object(loop, "ROLLING_SECONDS", choice([-1, 300, 300])):
                overrides = [f"{name}={value}" for name, value in fields.items()]
                result = train(
                    self.run / "solver.cfg", snapshot, weights, overrides, force="force" in kind, threads=1
                )
        except Killed:
            self.tally["killed"] += 1
        except ResnetError as problem:
            self.refused(problem, "is not the file that was saved with" if kind == "go_back" else REFUSALS)
        else:
            self.tally["finished"] += 1
            assert result.iteration >= fields["max_iter"]
            assert weights_file(self.run) == str(result.best_model or result.model)
        self.fuse = -1
        if weights:
            assert weights[0].read_bytes() == self.next_starting, "the starting weights have changed"

    def refused(self, problem: ResnetError, also: str) -> None:
        assert any(reason in str(problem) for reason in f"{REFUSALS}|{also}".split("|")), problem
        self.tally["refused"] += 1

    def check(self) -> None:
        assert all(path.read_bytes() == content for path, content in self.users_files.items())
        content = None
        with suppress(ResnetError):
            content = Path(weights_file(self.run)).read_bytes()
        if self.line:
            assert content in (self.line.weights or [self.starting]) or self.may_be_unfinished(content)
        if self.starting:
            assert self.starting in (path.read_bytes() for path in self.run.rglob("*.caffemodel"))
        best = self.run / "solver_best.caffemodel"
        if content and weights_file(self.run) != str(best):
            self.score(Path(weights_file(self.run)))
        if best.exists() and (loss := self.score(best)) is not None:
            assert self.best_loss is None or loss <= self.best_loss + 1e-6, "the best weights got worse"
            self.best_loss = loss

    def may_be_unfinished(self, content: bytes | None) -> bool:
        """A line's first file may have been cut off from its record by a kill."""
        return bool(self.line) and len(self.line.weights) == 1 and content in (None, self.starting)

    def score(self, weights: Path) -> float | None:
        self.present = self.saved[weights.read_bytes()].copy()
        try:
            return test(snapshot=weights, threads=1).outputs["loss"]
        except ResnetError as problem:
            self.refused(problem, REFUSALS)
        return None

    def burn(self) -> None:
        """Once killed, the process does nothing more."""
        self.fuse -= self.fuse > 0
        if self.fuse == 0:
            raise Killed

    def watched(self) -> ExitStack:
        stack = ExitStack()

        def watch(owner, name):
            original = getattr(owner, name)
            return lambda spy: stack.enter_context(
                patch.object(owner, name, lambda *a, **k: spy(original, *a, **k))
            )

        @watch(ImageFeed, "fill")
        def _(original, feed, position, outputs, stride=None):
            files = (Path(os.path.abspath(feed.name_of(position + n))) for n in range(len(outputs[0])))
            (self.present.trained if self.scored is None else self.scored).update(
                self.pictures[x] for x in files
            )
            original(feed, position, outputs, stride)

        @watch(Tester, "run")
        def _(original, *arguments, **options):
            self.scored = set()
            result = original(*arguments, **options)
            scored, self.scored = self.scored, None
            on_training = result.trained_on == result.samples
            if self.present.tests_on_training is None:
                self.present.tests_on_training = on_training
            assert self.present.tests_on_training if on_training else not scored & self.present.trained
            assert not on_training or len(self.parts) == 2
            self.tally["tests"] += 1
            return result

        @watch(command, "restore")
        def _(original, solver, snapshot):
            original(solver, snapshot)
            content = snapshot.model_path.read_bytes()
            self.present, self.resumed = self.saved[content].copy(), True
            best = self.run / "solver_best.caffemodel"
            later = self.line.weights[len(self.present.weights) :] if self.line else []
            went_back = not self.is_latest and any(each in self.resumable for each in later)
            if best.exists():  # a test after the snapshot still counts, unless the run goes back past it
                is_in_line = not self.line or best.read_bytes() in self.line.weights
                if (is_in_line and not went_back) or read_weights(best).layer == snapshot.model.layer:
                    self.present.weights.append(best.read_bytes())

        @watch(Line, "begin")
        def _(original, *arguments):
            self.line = None
            if not self.resumed:
                self.starting = self.best_loss = None
            original(*arguments)
            if not self.resumed:
                self.starting = self.next_starting
            self.line = self.present

        @watch(disk, "rename")
        def _(original, source, target):
            self.burn()
            original(source, target)
            if target.suffix == ".caffemodel" and target.parent.name == "run":
                self.present.weights.append(content := target.read_bytes())
                self.saved[content] = self.present.copy()
            elif target.suffix == ".solverstate" and target.parent.name == "run":
                self.resumable.add(self.present.weights[-1])

        @watch(disk, "remove")
        def _(original, path):
            if path.suffix != ".partial":
                self.burn()
            original(path)

        @watch(Solver, "step")
        def _(original, solver):
            self.burn()
            original(solver)

        stack.enter_context(patch.object(os, "fsync", lambda descriptor: None))
        stack.enter_context(patch.object(limits, "free_host_bytes", lambda: 1 << 30))  # asking is slow
        stack.enter_context(patch.object(ThreadPoolExecutor, "submit", at_once))
        stack.enter_context(patch.dict(os.environ, RESNET_BACKEND="reference"))
        return stack


def play(folder: Path, seed: int, moves: int = 8) -> Counter[str]:
    """One sequence, in a new `folder`. Returns how often each thing happened."""
    world = World(folder, seed)
    with world.watched():
        for number in range(moves):
            kind = world.random.choice(RUNS + EDITS if number else RUNS)
            (world.train if kind in RUNS else world.edit)(kind)
            world.check()
    return world.tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sequences", type=int, default=2000)
    parser.add_argument("--first", type=int, default=0, help="the first sequence's seed")
    arguments, tally = parser.parse_args(), Counter()
    logging.disable()
    gc.freeze()  # or each collection goes through all the modules
    for seed in range(arguments.first, arguments.first + arguments.sequences):
        with tempfile.TemporaryDirectory() as folder:
            try:
                tally += play(Path(folder, "world"), seed)
            except Exception:
                logging.disable(logging.NOTSET)
                logging.exception("The sequence with seed %d fails.", seed)
                logging.disable()
                tally["failed sequences"] += 1
    print(dict(tally))
    sys.exit(bool(tally["failed sequences"]))


if __name__ == "__main__":
    main()

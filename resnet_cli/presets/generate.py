"""From a preset's name and options to the files of a run folder."""

import inspect
import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from resnet_cli.config import array_to_blob, suggest, to_text
from resnet_cli.config import schema as pb
from resnet_cli.data.tools.mean import compute_mean
from resnet_cli.engine.model import Model
from resnet_cli.engine.summary import summarize
from resnet_cli.errors import ResnetError
from resnet_cli.files import write_atomically
from resnet_cli.layer_types.normalization import check_batch_statistics
from resnet_cli.presets import recipe as recipes
from resnet_cli.presets import tasks
from resnet_cli.presets.catalog import ARCHITECTURES, PRESETS, Preset
from resnet_cli.presets.datasets import Data
from resnet_cli.presets.inputs import MEAN_FILE

NET, DEPLOY, SOLVER = "net.cfg", "deploy.cfg", "solver.cfg"


@dataclass(frozen=True)
class GeneratedRun:
    """What `gen-net` writes."""

    folder: Path
    data: Data
    net: pb.NetParameter
    deploy: pb.NetParameter
    solver: pb.SolverParameter
    parameters: int  # learned values, frozen ones included

    @cached_property
    def files(self) -> dict[str, bytes]:
        """The content of each file, by its name in the folder."""
        texts = {NET: to_text(self.net), DEPLOY: to_text(self.deploy), SOLVER: to_text(self.solver)}
        if not self.solver.snapshot_prefix:
            texts[SOLVER] = "# With no snapshot_prefix, output goes beside this file.\n" + texts[SOLVER]
        if os.sep == "\\":  # paths with forward slashes work on every system
            texts = {name: text.replace("\\\\", "/") for name, text in texts.items()}
        files = {name: text.encode() for name, text in texts.items()}
        if self.data.source and self.net.layer[0].transform_param.mean_file:
            mean = compute_mean(self.data.source, size=None, advance=lambda _: None)
            files[MEAN_FILE] = array_to_blob(mean[None]).SerializeToString()
        return files

    def write(self, force: bool = False) -> None:
        """Write every file, or none if one is there with other content and `force` is off."""
        files = {self.folder / name: content for name, content in self.files.items()}
        changed = [
            str(path) for path, content in files.items() if path.exists() and path.read_bytes() != content
        ]
        if changed and not force:
            raise ResnetError(
                f"This would overwrite {', '.join(changed)} with different content. "
                "Choose another -out, or add -force."
            )
        self.folder.mkdir(parents=True, exist_ok=True)
        for path, content in files.items():
            write_atomically(path, [content])


def find_preset(name: str) -> Preset:
    known = ARCHITECTURES | PRESETS
    if name not in known:
        raise ResnetError(f"There is no preset '{name}'.{suggest(name, known)} `resnet gen-net` lists them.")
    return known[name]


def own_options(preset: Preset) -> list[str]:
    """The options that a preset takes beyond the common ones."""
    return list(inspect.signature(preset.recipe).parameters)[1:]


def flag(option: str) -> str:
    return "-" + option.replace("_", "-")


def generate(
    name: str,
    folder: Path,
    data: Data | None = None,
    batch_size: int | None = None,
    epochs: float | None = None,
    ranks: int = 1,
    classes: int | None = None,
    **options: Any,
) -> GeneratedRun:
    """The preset `name` for `data`, or for its usual data set. `options` are the preset's own."""
    preset = find_preset(name)
    for option in options.keys() - own_options(preset):
        takers = ", ".join(other for other, each in PRESETS.items() if option in own_options(each))
        raise ResnetError(f"{name} has no option {flag(option)}. These presets have it: {takers or 'none'}.")
    if data and classes and data.task:
        raise ResnetError(
            "-classes does not go with -task: the net gets an output for each tag or measurement."
        )
    if data and classes and classes < data.classes:
        raise ResnetError(f"-classes is {classes}, but the data has {data.classes} classes.")
    data = data or preset.default_data()
    if classes:
        data = replace(data, classes=classes)
    recipe = preset.recipe(data, **options)
    if data.task:
        recipe = tasks.adapted(recipe, mirror=bool(options.get("mirror")))

    model = recipes.model(recipe)
    model.name = name
    parameters = sum(layer.parameters for layer in summarize(Model(model, pb.TEST)))
    batch_size = batch_size or recipe.schedule.batch_size
    if batch_size == 1:
        shapes = {name: (1, *x.shape[1:]) for name, x in Model(model, pb.TEST).inputs.items()}
        check_batch_statistics(Model(model, pb.TRAIN, shapes).layers)
    solver = recipes.solver(recipe, batch_size, ranks, epochs or recipe.schedule.epochs)
    solver.net = NET
    net = recipes.training_net(recipe, model, batch_size)
    run = GeneratedRun(folder, data, net, recipes.deploy_net(recipe, model), solver, parameters)
    if data.task:
        tasks.replace_outputs(recipe, run.net, run.deploy)
        tasks.trim_solver(solver)
    if recipe.stock:
        _spell_out_paths(run)
    return run


def _spell_out_paths(run: GeneratedRun) -> None:
    """Caffe 1.0 needs a snapshot prefix, and looks for files only from the working directory."""
    folder = run.folder.absolute() if run.data.source else run.folder
    run.solver.net = str(folder / NET)
    run.solver.snapshot_prefix = str(folder / Path(SOLVER).stem)
    for layer in run.net.layer:
        if layer.transform_param.mean_file == MEAN_FILE:
            layer.transform_param.mean_file = str(folder / MEAN_FILE)

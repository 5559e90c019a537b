"""Turning a preset's classifier into a net that gives tags or measurements."""

import math
from dataclasses import replace

import numpy as np

from resnet_cli.config import schema as pb
from resnet_cli.config.netspec import fill
from resnet_cli.presets.inputs import Inputs
from resnet_cli.presets.recipe import Recipe

VALUES = "values"
LEAST_AREA = 0.8  # of a crop, which should still show all that the image is tagged with
# A loss on numbers never flattens out as one on classes does, so the same rate would overshoot.
SGD_LOSS_WEIGHT = 0.1


def adapted(recipe: Recipe, mirror: bool) -> Recipe:
    """`recipe` without the steps that could hide a tag or change a measurement.

    `mirror` says that the user asked for flips.
    """
    return replace(recipe, inputs=_whole_images(recipe.inputs, mirror))


def _whole_images(inputs: Inputs, mirror: bool) -> Inputs:
    _, height, width = inputs.shape
    transform, augmentation = dict(inputs.transform), dict(inputs.augmentation)
    if transform.pop("resize", None):
        del transform["crop_size"]
        transform |= dict(stretch_height=height, stretch_width=width, fill_transparent=True)
    if inputs.data.task == pb.NUMBER:  # it may be a size, a place or a count
        return replace(inputs, transform=transform, augmentation={"mirror": True} if mirror else {})
    if "random_resized_crop" in augmentation:
        augmentation["random_resized_crop"] = dict(min_area=LEAST_AREA, height=height, width=width)
    augmentation.pop("cutout", None)
    return replace(inputs, transform=transform, augmentation=augmentation)


def trim_solver(solver: pb.SolverParameter) -> None:
    """Leave out early crops, and what only classes have."""
    for field in "image_size", "image_size_until", "image_size_crop", "calibrate":
        solver.ClearField(field)


def replace_outputs(recipe: Recipe, net: pb.NetParameter, deploy: pb.NetParameter) -> None:
    """Give both nets the task's last layers. Training starts from the average answer."""
    data, scores = recipe.inputs.data, recipe.classifier
    assert data.source
    targets = data.source.all_labels().astype(float)
    while net.layer[-1].type in ("Accuracy", "SoftmaxWithLoss"):
        del net.layer[-1]
    head = next(layer for layer in net.layer if layer.name == scores).inner_product_param

    if data.task == pb.TAGS:
        share = (targets.sum() + 1) / (targets.size + 2)
        head.bias_filler.CopyFrom(pb.FillerParameter(value=round(math.log(share / (1 - share)), 2)))
        net.layer.add(
            name="loss", type="SigmoidCrossEntropyLoss", bottom=[scores, recipe.label], top=["loss"]
        )
        deploy.layer[-1].type = "Sigmoid"
        return

    head.weight_filler.CopyFrom(pb.FillerParameter(type="gaussian", std=0.001))
    head.ClearField("bias_filler")
    spread = np.where(np.ptp(targets, axis=0), targets.std(axis=0), 1).tolist()
    rescale = net.layer.add(name=VALUES, type="Rescale", bottom=[scores], top=[VALUES])
    fill(rescale, rescale_param=dict(scale=spread, shift=targets.mean(axis=0).tolist()))
    deploy.layer[-1].CopyFrom(rescale)
    loss = net.layer.add(name="loss", type="HuberLoss", bottom=[VALUES, recipe.label], top=["loss"])
    loss.huber_param.unit.extend(spread)
    if "Adam" not in recipe.solver.get("type", ""):
        loss.loss_weight.append(SGD_LOSS_WEIGHT)

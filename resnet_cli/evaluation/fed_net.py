"""A net together with the feeds of its data layers."""

import copy
import itertools
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing

from resnet_cli.backends import Backend
from resnet_cli.config import error_at
from resnet_cli.config import schema as pb
from resnet_cli.data import FEED_TYPES, Feed, open_feed
from resnet_cli.data.sources.open import Choose
from resnet_cli.engine.net import Net
from resnet_cli.engine.replanning import ReplanningNet
from resnet_cli.layer_types.scores import class_scores, task_of


class FedNet:
    """Positions count the samples of the first feed; another feed keeps pace with it, batch for batch.

    `choose` picks each layer's samples from its source. `feeds` replace those that the layers would open.
    """

    def __init__(
        self,
        definition: pb.NetParameter,
        backend: Backend,
        seed: int = 0,
        class_names: Sequence[str] = (),
        share: Net | None = None,
        keep: Iterable[str] = (),
        fill: bool = True,
        choose: Choose | None = None,
        feeds: Iterable[Feed] = (),
    ) -> None:
        phase = definition.state.phase
        layers = [layer for layer in definition.layer if layer.type in FEED_TYPES]
        self._tops = [list(layer.top) for layer in layers]
        with ExitStack() as opened:
            feeds = feeds or (
                open_feed(layer, phase, seed, class_names, backend.xp, backend.threads, choose)
                for layer in layers
            )
            self.feeds: list[Feed] = [opened.enter_context(closing(feed)) for feed in feeds]
            _check_in_step(layers, self.feeds)
            shapes = {
                top: shape
                for feed, tops in zip(self.feeds, self._tops, strict=True)
                for top, shape in zip(tops, feed.shapes, strict=False)
            }
            definition = self._with_class_counts(definition)
            self.task = task_of(definition)
            if self.task and phase == pb.TEST:  # every test of these computes its figures from the scores
                keep = {*keep, *filter(None, [class_scores(definition)])}
            kind = ReplanningNet if any(layer.type == "Python" for layer in definition.layer) else Net
            self.net: Net = kind(definition, phase, shapes, backend, share, seed, keep, fill)
            self._check_labels()
            self.close = opened.pop_all().close

        self.batch_size = self.feeds[0].batch_size if self.feeds else self.net.model.batch_size
        self.size = self.feeds[0].size if self.feeds else None  # samples in an epoch
        self.class_names = next((feed.class_names for feed in self.feeds if feed.class_names), class_names)
        self.preprocessing = next((feed.preprocessing for feed in self.feeds if feed.preprocessing), None)
        self.unfed = [name for name in self.net.inputs if name not in shapes]  # the caller's to fill
        self.fill_others: Callable[[Net], None] = lambda net: None  # a way for it to do so for each batch

    def fill(self, position: int, stride: int, net: Net | None = None) -> None:
        """Load the batch at `position` into the net, or into its twin `net`. The next one is `stride` on."""
        self.read(position, stride, net)
        self.fill_others(net or self.net)

    def read(self, position: int, stride: int, net: Net | None = None) -> None:
        """The feeds' part of `fill`."""
        inputs = (net or self.net).inputs
        for feed, tops in zip(self.feeds, self._tops, strict=True):
            start, step = (samples * feed.batch_size // self.batch_size for samples in (position, stride))
            feed.fill(start, [inputs[top] for top in tops], step)

    def _with_class_counts(self, definition: pb.NetParameter) -> pb.NetParameter:
        """A copy in which each loss with `balance` knows the counts of its labels."""
        if not any(layer.loss_param.balance for layer in definition.layer):
            return definition
        counted = copy.deepcopy(definition)
        for layer in counted.layer:
            if layer.loss_param.balance and not layer.loss_param.class_count and len(layer.bottom) > 1:
                for feed, tops in zip(self.feeds, self._tops, strict=True):
                    if layer.bottom[1] in tops:
                        layer.loss_param.class_count.extend(feed.class_counts(tops.index(layer.bottom[1])))
                if not layer.loss_param.class_count:
                    message = "balance needs labels that come straight from a data layer, or class_count."
                    raise error_at(layer, message, "balance")
        return counted

    def _check_labels(self) -> None:
        for feed, tops in zip(self.feeds, self._tops, strict=True):
            for index, top in enumerate(tops):
                # The narrowest range comes last, and is the one that the feed keeps.
                for each in sorted(self.net.model.scorings_of(top), key=lambda each: -each.classes):
                    feed.check_labels(each.classes, each.ignore_label, top=index)


def _check_in_step(layers: Sequence[pb.LayerParameter], feeds: Sequence[Feed]) -> None:
    """Data layers of one size hold the parts of the same samples, unless each has labels of its own."""
    for (one, first), (other, second) in itertools.combinations(zip(layers, feeds, strict=True), 2):
        are_paired = first.size == second.size and min(len(one.top), len(other.top)) == 1
        if are_paired and first.shuffles != second.shuffles:
            message = (
                f"it and layer '{one.name}' read sets of one size, but only one has shuffle, so their "
                "samples would not belong together. Set shuffle in both, or in neither."
            )
            raise error_at(other, message, "shuffle")

"""A net together with the feeds of its data layers."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing

from resnet_cli.backends import Backend
from resnet_cli.config import schema as pb
from resnet_cli.data import FEED_TYPES, Feed, open_feed
from resnet_cli.engine.net import Net


class FedNet:
    """Positions count the samples of the first feed; another feed keeps pace with it, batch for batch."""

    def __init__(
        self,
        definition: pb.NetParameter,
        backend: Backend,
        seed: int = 0,
        class_names: Sequence[str] = (),
        share: Net | None = None,
        keep: Iterable[str] = (),
        fill: bool = True,
    ) -> None:
        phase = definition.state.phase
        layers = [layer for layer in definition.layer if layer.type in FEED_TYPES]
        self._tops = [list(layer.top) for layer in layers]
        with ExitStack() as opened:
            feeds = (open_feed(x, phase, seed, class_names, backend.xp, backend.threads) for x in layers)
            self.feeds: list[Feed] = [opened.enter_context(closing(feed)) for feed in feeds]
            shapes = {
                top: shape
                for feed, tops in zip(self.feeds, self._tops, strict=True)
                for top, shape in zip(tops, feed.shapes, strict=False)
            }
            self.net = Net(definition, phase, shapes, backend, share, seed, keep, fill)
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

    def _check_labels(self) -> None:
        for feed, tops in zip(self.feeds, self._tops, strict=True):
            for index, top in enumerate(tops):
                # The narrowest range comes last, and is the one that the feed keeps.
                for each in sorted(self.net.model.scorings_of(top), key=lambda each: -each.classes):
                    feed.check_labels(each.classes, each.ignore_label, top=index)

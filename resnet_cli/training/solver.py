"""The solver: a training net and its update, stepped one iteration at a time."""

import logging
import secrets
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from os import PathLike

import numpy as np

from resnet_cli import backends
from resnet_cli.backends.base import Call
from resnet_cli.config import error_at, find_input, load_solver, locate, solver_nets
from resnet_cli.config import schema as pb
from resnet_cli.data.copies.choosers import TestChooser, TrainingChooser
from resnet_cli.data.copies.seen import Seen
from resnet_cli.engine.net import Net
from resnet_cli.engine.weights import check_weights, fresh_layers
from resnet_cli.evaluation.fed_net import FedNet
from resnet_cli.evaluation.tester import Tester, TestResult
from resnet_cli.optim.checks import check_solver
from resnet_cli.runs import log
from resnet_cli.runs.weights import open_weights
from resnet_cli.system.ranks import JobError, MpiRanks, Ranks
from resnet_cli.training.allreduce import Exchange
from resnet_cli.training.image_sizes import ShrunkenNet, check_image_sizes, image_size_at
from resnet_cli.training.snapshot import load_into
from resnet_cli.training.update import Update
from resnet_cli.training.whitening import fill_whitening

logger = logging.getLogger(__name__)

_MOST_NAMED = 3  # layers, on a terminal


class DivergedError(JobError):
    """A loss, gradient or weight is no longer finite."""


def pick_seed(config: pb.SolverParameter) -> int:
    return config.random_seed if config.random_seed >= 0 else secrets.randbits(63)


def configured_weights(config: pb.SolverParameter) -> list[str]:
    """Those that the solver's `weights` field names."""
    names = [name.strip() for entry in config.weights for name in entry.split(",") if name.strip()]
    return [name if name.startswith("hf://") else str(find_input(name, config, "weights")) for name in names]


class Solver:
    """Builds the nets of a solver file or message. Call `load` once, then `step`; close it after use.

    All that is random follows from `seed` and `position`, the number of samples read so far by all ranks.
    `seen` is what the weights that are to be loaded know of their data; the solver adds its own to it.
    """

    def __init__(
        self,
        config: pb.SolverParameter | str | PathLike[str],
        backend: backends.Backend | None = None,
        *,
        stages: Sequence[str] = (),
        level: int | None = None,
        seed: int | None = None,
        ranks: Ranks | None = None,
        seen: Seen | None = None,
    ) -> None:
        self.config = config = config if isinstance(config, pb.SolverParameter) else load_solver(config)
        check_solver(config)
        self.backend, self.ranks = backend or backends.select(), ranks or Ranks()
        self.seed = pick_seed(config) if seed is None else seed
        self.iter = self.position = self._checked_iter = 0

        self.seen = seen or Seen()
        self.chooser = TrainingChooser(self.seen, self.backend.threads)

        training, tests = solver_nets(config, stages, level)
        with ExitStack() as opened:
            self.fed = FedNet(training, self.backend, self.seed, choose=self.chooser)
            opened.callback(self.fed.close)
            self.net = self.fed.net
            self._check_learns()
            check_image_sizes(config, self.net)
            self.testers: list[Tester] = []
            opened.callback(self._close_tests)
            self._open_tests(tests)
            self._warn_about_coverage()
            self._warn_about_preprocessing()
            self.update = Update(config, self.net.store, self.ranks.size)
            self._set_image_size(image_size_at(config, 0))
            self.close = opened.pop_all().close
        self._window = self.backend.zeros(config.average_loss)  # a ring of the latest losses
        self._losses = 0  # how many have been put in it

    def _open_tests(self, definitions: Sequence[pb.NetParameter]) -> None:
        self._close_tests()
        self.testers = []
        self.test_choosers: list[TestChooser] = []
        earlier, as_caffe = dict(enumerate(self.seen.tests)), not self.config.test_whole_set
        for index, definition in enumerate(definitions):
            chooser = TestChooser(self.seen, self.backend.threads, earlier.get(index), as_caffe, self.chooser)
            fed = FedNet(definition, self.backend, self.seed, self.fed.class_names, self.net, choose=chooser)
            self.testers.append(Tester(fed, self.ranks, chooser.trained_on))
            self.test_choosers.append(chooser)
        self.seen.tests = [chooser.part for chooser in self.test_choosers]

    def _close_tests(self) -> None:
        for tester in self.testers:
            tester.close()

    def learn_of(self, records: Iterable[pb.ModelRecord]) -> None:
        """Take out of the tests what other weights were trained on, before those are loaded."""
        if self.seen.inherit(records) and any(chooser.is_outdated for chooser in self.test_choosers):
            self._open_tests([tester.fed.net.definition for tester in self.testers])

    def load(self, weights: Sequence[str | PathLike[str]] = ()) -> None:
        """Start from these weights, else from the solver's `weights` field, else from the fillers."""
        fill_whitening(self.fed)
        if sources := weights or configured_weights(self.config):
            self.learn_of(open_weights(source, allow_state=False).stored.record for source in sources)
            loaded = load_into(self.net, sources, self.fed.class_names)
            fresh = fresh_layers(self.net, loaded)
            brief = log.briefly(f"Starting fresh: {len(fresh)} layers") if len(fresh) > _MOST_NAMED else None
            logger.info("Starting fresh: %s", ", ".join(fresh) or "no layer", extra=brief)
            for tester in self.testers:
                if tester.fed.net.store.parameters:  # layers that only this test net has
                    load_into(tester.fed.net, sources, self.fed.class_names)
        if self.update.average is not None:
            self.update.average[...] = self.net.store.values
        self.check_weights()

    def check_weights(self) -> None:
        for net in (self.net, *(tester.fed.net for tester in self.testers)):
            check_weights(net)

    @property
    def samples_per_step(self) -> int:
        return self.fed.batch_size * self.config.iter_size * self.ranks.size

    @property
    def running(self) -> Net:
        """The net that makes the passes and holds their outputs: `net`, or its twin for smaller images."""
        return self._shrunken.net if self._shrunken else self.net

    def step(self) -> None:
        """One iteration. Nothing is read back from the device; call `check` now and then."""
        self._follow_image_size()
        self.update.prepare(self.iter)
        if self.config.iter_size == 1:  # or else `_accumulate` feeds the net
            self._feed(self.position)
        self._iterate()
        self._remember_loss()
        self.iter += 1
        self.position += self.samples_per_step

    def forward(self) -> None:
        """Caffe's closing pass: the next batch's loss joins the window, and no weight learns from it."""
        self._follow_image_size()
        self._feed(self.position)
        self.running.training.run()
        self.update.loss[...] = self.running.loss
        if self._exchange:
            self._exchange.finish()
        self._remember_loss()

    def test(self, index: int = 0, abandon: Callable[[], bool] = lambda: False) -> TestResult:
        """The test that is due now. As in Caffe, each goes on in the data where the one before it stopped."""
        config, count = self.config, self.config.test_iter[index]
        first = 0 if config.test_initialization else config.test_interval
        done = len(range(first, self.iter, config.test_interval))
        batches = None if config.test_whole_set else range(done * count, (done + 1) * count)
        with self.update.averaged():
            return self.testers[index].run(batches, abandon=abandon)

    @property
    def recent_losses(self) -> list[float]:
        """Up to `average_loss` of them, oldest first."""
        ring = self.backend.to_host(self._window)
        return [float(loss) for loss in np.roll(ring, -self._losses)[max(len(ring) - self._losses, 0) :]]

    @recent_losses.setter
    def recent_losses(self, losses: Sequence[float]) -> None:
        kept = np.array(losses[-len(self._window) :], np.float32)
        self.backend.assign(self._window[: len(kept)], kept)
        self._losses = len(kept)

    def seek(self, iteration: int, position: int) -> None:
        self.iter = self._checked_iter = iteration
        self.position = position

    def check(self, weights: bool = False) -> None:
        """Raise DivergedError if an iteration has failed. With `weights`, look at the latest ones too."""
        failed = self._checked_iter + self.update.take_count()
        self._checked_iter = failed
        xp, store = self.backend.xp, self.net.store
        if failed < self.iter:
            self.seek(failed, self.position - (self.iter - failed) * self.samples_per_step)
            xp.nan_to_num(store.values[store.statistics], copy=False)  # later batches have spoilt them
        elif not weights or xp.isfinite(store.values).all():
            return
        with np.errstate(all="ignore"):
            layer = self._first_bad_layer()
        place = f", first in layer '{layer}'" if layer else ""
        rate = self.config.base_lr
        remedy = f"Try a lower base_lr than {rate:g}, a warm-up (warmup_iter) or clip_gradients."
        if not self.iter:
            remedy = "No update was made: check the data and the initial weights, not base_lr."
        raise DivergedError(
            f"A loss, gradient or weight is not finite (NaN or infinity) at iteration {self.iter}{place}.\n"
            + remedy
        )

    def _first_bad_layer(self) -> str | None:
        """Repeat the iteration's batches with the weights that they met."""
        self._follow_image_size()
        for position in self._batch_positions():
            self._feed(position)
            self.running.training.run()
            if layer := next(filter(None, self.ranks.gather(self.running.first_bad_layer())), None):
                return layer
        return None

    def _follow_image_size(self) -> None:
        if (size := image_size_at(self.config, self.iter)) != self._image_size:
            self._set_image_size(size)

    def _set_image_size(self, size: int | None) -> None:
        """Compile an iteration for images of this size."""
        self._image_size = size
        self._shrunken = ShrunkenNet(self.net, size, self.config.image_size_crop) if size else None
        self.compile()

    def compile(self) -> None:
        """Join the calls of an iteration, for the net that is `running`."""
        self._exchange = None
        if isinstance(self.ranks, MpiRanks):
            self._exchange = Exchange(self.running, self.net.store, self.update.loss, self.ranks)
        self._iterate = self.backend.link([*self._gradient_calls(), *self.update.calls])

    def _gradient_calls(self) -> list[Call]:
        """What leaves an iteration's gradients in the store, and its loss with the update."""
        net, exchange = self.running, self._exchange
        loss = net.training.arrays[net.model.loss]

        def keep_loss() -> None:
            self.update.loss[...] = loss

        if self.config.iter_size > 1:
            self._sum = self.backend.zeros(self.net.store.learned)
            return [self._accumulate, *([exchange.send_all, exchange.finish] if exchange else [])]
        if exchange:
            return [exchange.run_pass, keep_loss, exchange.finish]
        return [*net.training.calls, keep_loss]

    def _accumulate(self) -> None:
        """Sum the gradients of `iter_size` batches, and average their losses."""
        gradients, loss = self.net.store.gradients, self.update.loss
        self._sum[...] = loss[...] = 0
        for position in self._batch_positions():
            self._feed(position)
            self.running.training.run()
            self._sum += gradients
            loss += self.running.loss
        gradients[...] = self._sum
        loss /= self.config.iter_size

    def _batch_positions(self) -> range:
        """Where each round of batches in this iteration starts: one batch for each rank."""
        return range(
            self.position, self.position + self.samples_per_step, self.fed.batch_size * self.ranks.size
        )

    def _feed(self, position: int) -> None:
        position += self.ranks.rank * self.fed.batch_size
        with self.ranks.together():
            self.fed.fill(position, self.fed.batch_size * self.ranks.size)
        if self._shrunken:
            self._shrunken.fill(position)
        self.running.begin(self.running.training, key=position)

    def _remember_loss(self) -> None:
        slot = self._losses % len(self._window)
        self._window[slot : slot + 1] = self.update.loss
        self._losses += 1

    def _check_learns(self) -> None:
        if not self.net.model.losses:
            raise error_at(
                self.net.definition, "the TRAIN net has no loss. Add one, such as SoftmaxWithLoss."
            )
        if not self.net.store.learned:
            raise error_at(self.net.definition, "no weight can learn: there are none, or every lr_mult is 0.")

    def _warn_about_coverage(self) -> None:
        for index, (tester, batches) in enumerate(zip(self.testers, self.config.test_iter, strict=True)):
            size, batch = tester.fed.size, tester.fed.batch_size
            if size and size != batches * batch and not self.config.test_whole_set:
                logger.warning(
                    f"{locate(self.config, f'test_iter[{index}]')}: test_iter {batches} times batch_size "
                    f"{batch} is {batches * batch} samples, but the test set has {size}. "
                    "Set test_whole_set: true to count each exactly once."
                )

    def _warn_about_preprocessing(self) -> None:
        for fed in (tester.fed for tester in self.testers):
            if self.fed.preprocessing and fed.preprocessing:
                trained, tested = _normalisation(self.fed.preprocessing), _normalisation(fed.preprocessing)
                if differing := [name for name in trained if trained[name] != tested[name]]:
                    logger.warning(
                        f"{locate(fed.net.definition)}: the training and test layers differ in "
                        f"{' and '.join(differing)}, which spoils tests and predictions. "
                        "Give both the same transform."
                    )


def _normalisation(preprocessing: pb.Preprocessing) -> dict[str, object]:
    """What must not differ between phases. Each may well have a mean of its own images."""
    param = preprocessing.transform
    return {
        "having a mean": any(param.mean_value) or preprocessing.HasField("mean"),
        "scale": param.scale,
        "having a std_value": bool(param.std_value),
        "channel order": preprocessing.channels == 3 and param.channel_order,
    }

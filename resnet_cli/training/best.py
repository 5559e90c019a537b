"""The best test so far, for `keep_best` and early stopping."""

import logging
import math
import zlib

from resnet_cli.config import error_at, suggest
from resnet_cli.config import schema as pb
from resnet_cli.engine.weights import copy_weights, require_loaded
from resnet_cli.evaluation.tester import Outputs
from resnet_cli.training.changes import stored_form
from resnet_cli.training.solver import Solver

logger = logging.getLogger(__name__)


class Best:
    """Follows one output of the first test net. A test that is repeated on resuming changes nothing.

    `score` and `iteration` are the best in this line of training. The file of best weights may have a better
    score still, from a test after the snapshot that was resumed.
    """

    def __init__(self, solver: Solver, saved: pb.RunRecord) -> None:
        config = solver.config
        if not solver.testers:
            field = "keep_best" if config.keep_best else "early_stop_patience"
            raise error_at(config, f"{field} needs tests. Set test_iter and test_interval.", field)
        net = solver.testers[0].fed.net
        scalars = solver.testers[0].scalars
        likely = [name for name in scalars if "accuracy" in name]
        likely += [name for name in scalars if name in net.loss_weights]
        self.output = config.monitor or next(iter(likely), "")
        if self.output not in scalars:
            found = f"monitor is '{self.output}', and the test net's single-valued outputs are {scalars}."
            raise error_at(config, found + suggest(self.output, scalars), "monitor")
        falls = self.output in net.loss_weights or "loss" in self.output or "error" in self.output
        self._solver, self._config, self._sign = solver, config, -1 if falls else 1
        self._test_checksum = self._checksum_of_test()
        self.score = self._score_in_file = -self._sign * math.inf
        self.iteration, self._patient_since = saved.best_iter, saved.changed_iter
        if saved.HasField("test_checksum") and saved.test_checksum != self._test_checksum:
            self.iteration = solver.iter  # the earlier scores cannot be compared with the coming ones
        elif saved.HasField("best_score"):
            self.score = saved.best_score

    def _checksum_of_test(self) -> int:
        """Of all that a score depends on besides the weights."""
        solver, config = self._solver, self._config
        layers = [
            stored_form(layer).SerializeToString() for layer in solver.testers[0].fed.net.definition.layer
        ]
        facts = f"{self.output} {config.test_whole_set or config.test_iter[0]}".encode()
        return zlib.crc32(b"".join([facts, *layers]), solver.test_choosers[0].checksum)

    def defend(self, kept: pb.NetParameter, in_line: bool) -> None:
        """Take note of the weights in the file. They are tested again if the test has changed."""
        record = kept.record
        is_comparable = record.HasField("best") and record.best.test_checksum == self._test_checksum
        self._score_in_file = record.best.score if is_comparable else self._test(kept)
        if in_line and record.iter <= self._solver.iter and self._gain(self._score_in_file, self.score) > 0:
            self.score, self.iteration = self._score_in_file, record.iter
            if not is_comparable:
                self._patient_since = self._solver.iter

    def _test(self, weights: pb.NetParameter) -> float:
        solver, store = self._solver, self._solver.net.store
        logger.info("Testing the best weights so far, to compare them with those to come.")
        own = store.values.copy()
        try:
            with solver.ranks.together():
                require_loaded(solver.net, copy_weights(solver.net, weights, "the best weights"))
            batches = None if self._config.test_whole_set else range(self._config.test_iter[0])
            return self._score_of(solver.testers[0].run(batches).outputs)
        finally:
            store.values[...] = own

    def _score_of(self, outputs: Outputs) -> float:
        score = outputs[self.output]
        assert isinstance(score, float)
        return score

    def _gain(self, score: float, other: float) -> float:
        return self._sign * (score - other)

    def improved(self, iteration: int, outputs: Outputs) -> bool:
        """Take note of a test, and say whether its weights belong in the file."""
        score = self._score_of(outputs)
        if not self._gain(score, self.score) > self._config.early_stop_delta:
            return False
        self.score, self.iteration = score, iteration
        if self._gain(score, self._score_in_file) < 0:
            return False
        self._score_in_file = score
        return True

    def out_of_patience(self, iteration: int) -> bool:
        since = max(self.iteration, self._patient_since)
        return 0 < self._config.early_stop_patience <= (iteration - since) // self._config.test_interval

    def for_model(self) -> pb.BestScore:
        return pb.BestScore(score=self.score, test_checksum=self._test_checksum)

    def for_state(self) -> pb.RunRecord:
        return pb.RunRecord(
            best_score=self.score,
            best_iter=self.iteration,
            test_checksum=self._test_checksum,
            changed_iter=self._patient_since,
        )

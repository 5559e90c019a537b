"""The best test so far, for `keep_best` and early stopping."""

import math

from resnet_cli.config import error_at, suggest
from resnet_cli.config import schema as pb
from resnet_cli.engine.net import Net
from resnet_cli.evaluation.tester import Outputs


class Best:
    """Follows one output of the first test net. A test that is repeated on resuming changes nothing."""

    def __init__(self, config: pb.SolverParameter, net: Net | None, saved: pb.RunRecord) -> None:
        if net is None:
            field = "keep_best" if config.keep_best else "early_stop_patience"
            raise error_at(config, f"{field} needs tests. Set test_iter and test_interval.", field)
        scalars = [name for name, top in net.model.outputs.items() if top.size == 1]
        likely = [name for name in scalars if "accuracy" in name]
        likely += [name for name in scalars if name in net.loss_weights]
        self.output = config.monitor or next(iter(likely), "")
        if self.output not in scalars:
            found = f"monitor is '{self.output}', and the test net's single-valued outputs are {scalars}."
            raise error_at(config, found + suggest(self.output, scalars), "monitor")
        falls = self.output in net.loss_weights or "loss" in self.output or "error" in self.output
        self._config, self._sign = config, -1 if falls else 1
        self.score = saved.best_score if saved.HasField("best_score") else -self._sign * math.inf
        self.iteration = saved.best_iter

    def improved(self, iteration: int, outputs: Outputs) -> bool:
        """Take note of a test, and say whether it is the new best."""
        score = outputs[self.output]
        assert isinstance(score, float)
        if better := self._sign * (score - self.score) > self._config.early_stop_delta:
            self.score, self.iteration = score, iteration
        return better

    def out_of_patience(self, iteration: int) -> bool:
        tests_without_gain = (iteration - self.iteration) // self._config.test_interval
        return 0 < self._config.early_stop_patience <= tests_without_gain

"""`train`: from a solver file to a finished run."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from resnet_cli.config import error_at, load_solver
from resnet_cli.config import schema as pb
from resnet_cli.data.copies.seen import Seen
from resnet_cli.data.sources.arrays import Arrays
from resnet_cli.errors import ResnetError
from resnet_cli.files import PathName, as_list
from resnet_cli.optim.checks import check_solver
from resnet_cli.runs import log
from resnet_cli.runs.files import RunFiles
from resnet_cli.runs.line import Line
from resnet_cli.runs.snapshot_format import Snapshot, read_snapshot
from resnet_cli.runs.weights import open_weights, weights_file
from resnet_cli.system.ranks import join_job
from resnet_cli.system.signals import Signals
from resnet_cli.training.changes import report_changes
from resnet_cli.training.devices import check_same_backend, choose_backend, share_of_cores
from resnet_cli.training.loop import Loop, TrainResult
from resnet_cli.training.on_arrays import use_arrays
from resnet_cli.training.snapshot import restore
from resnet_cli.training.solver import Solver, configured_weights, pick_seed

logger = logging.getLogger(__name__)

LATEST = "latest"


def train(
    solver: PathName,
    snapshot: PathName | None = None,
    weights: PathName | Sequence[PathName] = (),
    overrides: Sequence[str] = (),
    *,
    data: Arrays | None = None,
    test_data: Arrays | None = None,
    force: bool = False,
    stages: Sequence[str] = (),
    level: int | None = None,
    threads: int | None = None,
    gpus: Sequence[int] | None = None,
    sigint_effect: str = "stop",
    sighup_effect: str = "snapshot",
) -> TrainResult:
    """Train, test and snapshot as the file `solver` says, with each `FIELD=VALUE` of `overrides` applied.

    `snapshot` is a .solverstate to resume from, or "latest". A new run starts from `weights`, and may
    replace another run's snapshots only with `force`. Under an MPI launcher, every rank makes this call.

    `solver` may be a run's folder. `data` and `test_data`, each (images, labels), replace the net's own sets.
    """
    if data is None and test_data is not None:
        raise ResnetError("test_data needs data, the arrays to train on.")
    solver = solver_file(Path(solver))
    ranks = join_job(task=(Path(solver).absolute(), *overrides))
    signals = Signals(sigint_effect, sighup_effect)
    sources = [weights_file(each) for each in as_list(weights)]
    with ranks.supervised(), ExitStack() as stack:
        run_log = stack.enter_context(log.of_run(quiet=not ranks.leads))
        with ranks.together():
            config, resumed, line = load_solver(solver, overrides), None, None
            check_solver(config)
            files = RunFiles.of(config)
            if ranks.leads:
                stack.enter_context(files.claimed())
                resumed = _starting_point(files, snapshot, sources, force)
                sources = [] if resumed else sources or configured_weights(config)
                named = [resumed.path, resumed.model_path] if resumed and snapshot != LATEST else []
                line = Line(files, resumed, [*sources, *named])
                line.check_starting_weights(config, resumed.state.iter if resumed else 0)
            if data is not None:
                use_arrays(config, data, test_data, files.prefix, stages, level, writes=ranks.leads)
        resumed, sources, continues = ranks.broadcast((resumed, sources, bool(line and line.continues)))
        record = pb.RunRecord()
        if resumed:
            record.CopyFrom(resumed.state.record)
        seed = ranks.broadcast(record.seed if record.HasField("seed") else pick_seed(config))
        threads = threads or share_of_cores(ranks)

        with ranks.together():
            backend = choose_backend(config, ranks, threads, gpus)
        check_same_backend(backend, ranks)
        with ranks.together():
            seen = Seen(resumed.model.record if resumed else None)
            seen.inherit(open_weights(source, allow_state=False).stored.record for source in sources)
            engine = Solver(config, backend, stages=stages, level=level, seed=seed, ranks=ranks, seen=seen)
            stack.enter_context(closing(engine))
            _initialize(engine, resumed, sources)
            if resumed and report_changes(engine, resumed):
                record.changed_iter = engine.iter
            loop = Loop(engine, files, signals, record, line)
        del resumed, record  # they hold copies of all the weights

        log_file = files.log
        with ranks.together():
            if line:
                line.begin(force)
                run_log.open(log_file, append=continues)
        logger.info(
            f"Running on {backend.name} with {threads} thread(s), {ranks.size} rank(s) and "
            f"random_seed {seed}; the log is {log_file}"
        )
        return loop.run(already_saved=continues)


def solver_file(path: Path) -> Path:
    """`path` itself, or the solver in that folder."""
    if not path.is_dir():
        return path
    found = sorted(file for file in path.glob("*solver*") if file.suffix in (".cfg", ".prototxt", ".pbtxt"))
    if (usual := path / "solver.cfg") in found:
        return usual
    if len(found) == 1:
        return found[0]
    if found:
        raise ResnetError(f"{path} holds several solvers. Name one: {', '.join(map(str, found))}")
    raise ResnetError(f"{path} holds no solver.cfg. Write one with: resnet gen-net PRESET -out DIR")


def _starting_point(
    files: RunFiles, snapshot: PathName | None, weights: list[str], force: bool
) -> Snapshot | None:
    if snapshot == LATEST:
        return files.latest()
    if snapshot and weights:
        raise ResnetError("Give a snapshot to resume from or weights to start from, but not both.")
    if snapshot and Path(snapshot).is_dir():
        raise ResnetError(f"{snapshot} is a folder. Give a .solverstate, or -snapshot latest for the newest.")
    resumed = read_snapshot(Path(snapshot)) if snapshot else None
    if not (resumed and files.owns(resumed)) and (existing := files.snapshots()) and not force:
        raise ResnetError(
            f"{existing[-1]} belongs to an earlier run with this snapshot prefix.\n"
            "Go on with that run (-snapshot latest), delete its snapshots (-force), "
            "or keep both (-set snapshot_prefix=...)."
        )
    return resumed


def _initialize(solver: Solver, resumed: Snapshot | None, weights: list[str]) -> None:
    for fed in (solver.fed, *(tester.fed for tester in solver.testers)):
        if fed.unfed:
            raise error_at(
                fed.net.definition,
                f"nothing fills the input '{fed.unfed[0]}'. Train a net with data layers, not a deploy net.",
            )
    if resumed:
        restore(solver, resumed)
        logger.info("Resuming from %s", resumed.path)
    else:
        solver.load(weights)

"""From LLVM's text to machine code. It imports nothing of ours, so as a helper process it starts quickly."""

import pickle
import sys
from contextlib import suppress
from functools import cache
from typing import Any

import llvmlite.binding as llvm

Processor = tuple[str, str, str]  # triple, name, features


def new_machine(processor: Processor) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    triple, name, features = processor
    return llvm.Target.from_triple(triple).create_target_machine(name, features, jit=True)


_machine = cache(new_machine)


def object_file(source: str, processor: Processor) -> bytes:
    machine, module = _machine(processor), llvm.parse_assembly(source)
    module.triple, module.data_layout = processor[0], str(machine.target_data)
    passes = llvm.create_new_module_pass_manager()  # the trace is already unrolled and vectorised
    passes.add_sroa_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    # Loop strength reduction would double the time, for no gain. The option is global, so it is put back.
    llvm.set_option("", "-disable-lsr")
    try:
        return bytes(machine.emit_object(module))
    finally:
        llvm.set_option("", "-disable-lsr=false")


if __name__ == "__main__":
    with suppress(EOFError):
        while True:
            pickle.dump(object_file(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
            sys.stdout.buffer.flush()

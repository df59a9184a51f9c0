"""What the compiler and the loader agree on: the machine, and the names of symbols."""

import llvmlite.binding as llvm

from gramfit.kernels.processor import Processor

PREFIX = "gramfit_"  # of each kernel's entry, and of the Python objects that entries refer to
DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64".split()  # noqa: SIM905


def target_machine(processor: Processor) -> llvm.TargetMachine:
    """With `jit`, objects are in a format that LLVM can link in memory on every system."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple = llvm.get_process_triple()
    return llvm.Target.from_triple(triple).create_target_machine(
        processor.cpu, opt=3, reloc="static" if triple.startswith("x86") else "default", jit=True
    )

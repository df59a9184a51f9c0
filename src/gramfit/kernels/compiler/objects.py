"""One module of kernels as an object file: Numba's code, the entries, and a little runtime."""

from functools import cache
from importlib import import_module

import llvmlite.binding as llvm

from gramfit.kernels.compiler.entry import compile_kernel
from gramfit.kernels.linking import PREFIX, target_machine
from gramfit.kernels.processor import PROCESSOR, Processor
from gramfit.kernels.source.compiling import KERNELS

# What Numba's code expects of Numba's C library. Scratch arrays are reference counted, in a
# record of (count, destructor, its argument, data, size), which here shares the data's block.
# They never leave their thread, so the counting needn't be atomic.
_RUNTIME = """
declare ptr @malloc(i64)
declare void @free(ptr)
declare double @ldexp(double, i32)
declare double @frexp(double, ptr)

define ptr @NRT_MemInfo_alloc_aligned(i64 %size, i32 %alignment) {
  %padded = add i64 %size, 128
  %record = call ptr @malloc(i64 %padded)
  %failed = icmp eq ptr %record, null
  br i1 %failed, label %done, label %fill
fill:
  %beyond = getelementptr i8, ptr %record, i64 128
  %data = call ptr @llvm.ptrmask.p0.i64(ptr %beyond, i64 -64)
  %data_field = getelementptr ptr, ptr %record, i64 3
  store i64 1, ptr %record
  store ptr %data, ptr %data_field
  br label %done
done:
  ret ptr %record
}
define void @NRT_incref(ptr %record) {
  call void @count(ptr %record, i64 1)
  ret void
}
define void @NRT_decref(ptr %record) {
  call void @count(ptr %record, i64 -1)
  ret void
}
define void @count(ptr %record, i64 %change) alwaysinline {
  %is_argument = icmp eq ptr %record, null
  br i1 %is_argument, label %done, label %update
update:
  %old = load i64, ptr %record
  %new = add i64 %old, %change
  store i64 %new, ptr %record
  %is_unused = icmp eq i64 %new, 0
  br i1 %is_unused, label %release, label %done
release:
  call void @free(ptr %record)
  br label %done
done:
  ret void
}
define double @numba_ldexp(double %x, i32 %exponent) {
  %result = call double @ldexp(double %x, i32 %exponent)
  ret double %result
}
define double @numba_frexp(double %x, ptr %exponent) {
  %result = call double @frexp(double %x, ptr %exponent)
  ret double %result
}
declare ptr @llvm.ptrmask.p0.i64(ptr, i64)
"""

# A symbol that can't be found would end the user's process, so the build allows only these.
_OUTSIDE = "llvm.", "Py", "_Py_NoneStruct", PREFIX
_C_LIBRARY = {"malloc", "calloc", "free", "ldexp", "frexp", "log", "log2", "exp", "pow", "sqrt"}


def object_code(name: str, processor: Processor) -> bytes:
    """The kernels of a module in `source/`, optimised for a processor."""
    module, machine = _unoptimised(name).clone(), target_machine(processor)
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
    passes.getModulePassManager().run(module, passes)
    for symbol in (*module.functions, *module.global_variables):
        is_allowed = symbol.name.startswith(_OUTSIDE) or symbol.name in _C_LIBRARY
        if symbol.is_declaration and not is_allowed:
            raise NotImplementedError(f"A kernel in {name} needs {symbol.name}, from outside.")
    return bytes(machine.emit_object(module))


@cache
def _unoptimised(name: str) -> llvm.ModuleRef:
    """Numba's part of the work. It takes most of the time, and depends only on LANES."""
    source, machine = import_module(f"gramfit.kernels.source.{name}"), target_machine(PROCESSOR)
    module = llvm.parse_assembly(_RUNTIME)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    for function in KERNELS:
        if function.__module__ == source.__name__:
            for code in compile_kernel(function):
                part = llvm.parse_assembly(code)
                part.triple, part.data_layout = module.triple, module.data_layout
                _share(part)
                module.link_in(part)
    for symbol in (*module.functions, *module.global_variables):
        if not symbol.is_declaration and not symbol.name.startswith((PREFIX, "llvm.")):
            symbol.linkage = "internal"  # so that whatever no entry needs is dropped
    return module


def _share(part: llvm.ModuleRef) -> None:
    """Let the linker keep one copy of a function that several parts define."""
    for function in part.functions:
        if not function.is_declaration and function.linkage.name in ("external", "linkonce_odr"):
            function.linkage = "weak_odr"

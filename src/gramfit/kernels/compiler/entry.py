"""A kernel's entry: a C function that Python calls as a built-in, generated from its annotations.

It checks each argument, raising TypeError, then releases the GIL and runs the kernel. It uses only
Python's stable ABI and the fixed fields of NumPy's arrays, so one object serves every Python. Its
`self` is the size of an object's header, which is all that differs between their builds.
"""

from itertools import product
from types import NoneType
from typing import Any, get_args, get_type_hints

from llvmlite import ir
from numba import types
from numba.core import cgutils

from gramfit.kernels.linking import PREFIX
from gramfit.kernels.source.signatures import numba_types

_POINTER, _WORD, _INT, _DOUBLE = cgutils.voidptr_t, ir.IntType(64), ir.IntType(32), ir.DoubleType()
_VOID, _NULL = ir.VoidType(), _POINTER(None)

# NumPy's PyArrayObject after the header, and the bits of its flags.
_ARRAY = ir.LiteralStructType(
    [_POINTER, _INT, _WORD.as_pointer(), _WORD.as_pointer(), _POINTER, _POINTER, _INT]
)
_DATA, _NDIM, _SHAPE, _STRIDES, _BASE, _DTYPE, _FLAGS = range(7)
_CONTIGUOUS, _ALIGNED, _WRITEABLE = 0x1, 0x100, 0x400
_PY_EQ = 2

_FROM_PYTHON = {
    types.int64: ("PyLong_AsLongLong", _WORD),
    types.uint64: ("PyLong_AsUnsignedLongLongMask", _WORD),
    types.float64: ("PyFloat_AsDouble", _DOUBLE),
    types.boolean: ("PyObject_IsTrue", _INT),
}


def compile_kernel(dispatcher: Any) -> list[str]:
    """LLVM's code for the entry, and for the kernel with and without each optional argument."""
    hints = get_type_hints(dispatcher.py_func, include_extras=True)
    (result,) = numba_types(hints.pop("return"))
    optional = [at for at, hint in enumerate(hints.values()) if NoneType in get_args(hint)]
    cases = list(product(*map(numba_types, hints.values())))
    entry = _Entry(dispatcher.targetctx, dispatcher.__name__, list(hints))
    for case in cases:
        dispatcher.compile(result(*case))
        applies = cgutils.true_bit
        for at in optional:
            test = "==" if case[at] == types.none else "!="
            matches = entry.builder.icmp_unsigned(test, entry.arguments[at], entry.none)
            applies = entry.builder.and_(applies, matches)
        with entry.builder.if_then(applies):
            entry.run(dispatcher.overloads[case].fndesc)
    entry.builder.unreachable()
    return [str(entry.builder.module), *(dispatcher.inspect_llvm(case) for case in cases)]


class _Entry:
    """The function being written: PyObject *entry(self, PyObject **arguments, count)."""

    def __init__(self, context: Any, name: str, parameters: list[str]) -> None:
        kind = ir.FunctionType(_POINTER, [_POINTER, _POINTER.as_pointer(), _WORD])
        function = ir.Function(context.create_module(name), kind, PREFIX + name)
        self.context, self.name, self.parameters = context, name, parameters
        self.builder = ir.IRBuilder(function.append_basic_block())
        header, arguments, count = function.args
        self.require(self.equal(count, len(parameters)), f"takes {len(parameters)} arguments")
        self.header = self.call("PyLong_AsLongLong", _WORD, header)
        self.none = self.symbol("_Py_NoneStruct")
        self.arguments = [self.item(arguments, at) for at in range(len(parameters))]

    def run(self, kernel: Any) -> None:
        """Convert the arguments, call this case of the kernel, and return its result."""
        builder = self.builder
        values = list(map(self.from_python, self.arguments, kernel.argtypes, self.parameters))
        callee = self.context.declare_function(builder.module, kernel)
        thread = self.call("PyEval_SaveThread", _POINTER)
        status, result = self.context.call_conv.call_function(
            builder, callee, kernel.restype, kernel.argtypes, values
        )
        self.call("PyEval_RestoreThread", _VOID, thread)
        # Allocating is all that can fail in a kernel.
        self.require(status.is_ok, "couldn't allocate its scratch space", "PyExc_MemoryError")
        builder.ret(self.to_python(result, kernel.restype))

    def from_python(self, value: Any, kind: Any, parameter: str) -> Any:
        if kind == types.none:
            return self.context.get_dummy_value()
        if isinstance(kind, types.Array):
            return self.array(value, kind, parameter)
        if isinstance(kind, types.BaseTuple):
            size = self.call("PyTuple_Size", _WORD, value)
            self.require(self.equal(size, len(kind)), f"needs {parameter} as a {len(kind)}-tuple")
            items = [
                self.from_python(
                    self.call("PyTuple_GetItem", _POINTER, value, _WORD(at)),
                    each,
                    f"{parameter}[{at}]",
                )
                for at, each in enumerate(kind)
            ]
            return self.context.make_tuple(self.builder, kind, items)
        number = self.call(*_FROM_PYTHON[kind], value)
        error = self.call("PyErr_Occurred", _POINTER)
        self.require(self.equal(error, None), f"needs {parameter} as {kind}")
        return self.equal(number, 1) if kind == types.boolean else number

    def array(self, value: Any, kind: Any, parameter: str) -> Any:
        builder, is_contiguous = self.builder, kind.layout == "C"
        wanted = "writable, " * kind.mutable + "aligned, C-contiguous, " * is_contiguous
        message = f"needs {parameter} as a {wanted}{kind.ndim}-D array of {kind.dtype}"
        body = builder.gep(value, [self.header])
        its_type = self.item(builder.bitcast(body, _POINTER.as_pointer()), -1)  # ends the header
        is_array = self.call("PyType_IsSubtype", _INT, its_type, self.symbol(f"{PREFIX}ndarray"))
        self.require(self.equal(is_array, 1), message)

        record = builder.load(builder.bitcast(body, _ARRAY.as_pointer()))
        fields = cgutils.unpack_tuple(builder, record, len(_ARRAY))
        flags = (_ALIGNED | _CONTIGUOUS) * is_contiguous | _WRITEABLE * kind.mutable
        dtype = self.symbol(f"{PREFIX}{kind.dtype}")
        is_same = self.call("PyObject_RichCompareBool", _INT, fields[_DTYPE], dtype, _INT(_PY_EQ))
        suits = builder.and_(self.equal(is_same, 1), self.equal(fields[_NDIM], kind.ndim))
        has_flags = self.equal(builder.and_(fields[_FLAGS], _INT(flags)), flags)
        self.require(builder.and_(suits, has_flags), message)

        array = self.context.make_array(kind)(self.context, builder)
        self.context.populate_array(
            array,
            data=builder.bitcast(fields[_DATA], array.data.type),
            shape=[self.item(fields[_SHAPE], axis) for axis in range(kind.ndim)],
            strides=[self.item(fields[_STRIDES], axis) for axis in range(kind.ndim)],
            itemsize=self.context.get_abi_sizeof(self.context.get_data_type(kind.dtype)),
            meminfo=None,
        )
        return array._getvalue()

    def to_python(self, value: Any, kind: Any) -> Any:
        """Py_BuildValue makes None of "", a number of one code, and a tuple of several."""
        if isinstance(kind, types.BaseTuple):
            pairs = list(zip(cgutils.unpack_tuple(self.builder, value), kind, strict=True))
        else:
            pairs = [] if kind == types.none else [(value, kind)]
        codes, parts = "", []
        for part, each in pairs:
            codes += {types.int64: "L", types.float64: "d", types.boolean: "N"}[each]
            if each == types.boolean:
                part = self.call("PyBool_FromLong", _POINTER, self.builder.zext(part, _WORD))
            parts.append(part)
        variadic = ir.FunctionType(_POINTER, [_POINTER], var_arg=True)
        build = cgutils.get_or_insert_function(self.builder.module, variadic, "Py_BuildValue")
        return self.builder.call(build, [self.text(codes), *parts])

    def require(self, condition: Any, message: str, error: str = "PyExc_TypeError") -> None:
        builder = self.builder
        with builder.if_then(builder.not_(condition), likely=False):
            exception = builder.load(builder.bitcast(self.symbol(error), _POINTER.as_pointer()))
            self.call("PyErr_SetString", _VOID, exception, self.text(f"{self.name}() {message}"))
            builder.ret(_NULL)

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, arguments)

    def symbol(self, name: str) -> Any:
        """The address of something outside the object file."""
        module = self.builder.module
        return module.globals.get(name) or ir.GlobalVariable(module, ir.IntType(8), name)

    def text(self, string: str) -> Any:
        return self.context.insert_const_string(self.builder.module, string)

    def item(self, pointer: Any, index: int) -> Any:
        return self.builder.load(self.builder.gep(pointer, [_WORD(index)]))

    def equal(self, value: Any, constant: int | None) -> Any:
        return self.builder.icmp_unsigned("==", value, value.type(constant))

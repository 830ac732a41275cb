"""A case's operands, in memory that every library shares."""

import ctypes
import importlib
import importlib.util
import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

import ndmove
from sidebyside.patterns import draw_index

Array = NDArray[Any]

GPU = "cuda"

# What NumPy holds each dtype as: itself, or else its bits.
STORAGE = {
    "bool": "?", "i8": "i1", "u8": "u1", "i16": "i2", "u16": "u2", "i32": "i4", "u32": "u4",
    "i64": "i8", "u64": "u8", "f8e4m3": "u1", "f8e5m2": "u1", "f16": "f2", "bf16": "u2",
    "f32": "f4", "f64": "f8", "c64": "c8", "c128": "c16",
}  # fmt: skip
DLPACK_CODES = {"bf16": 4, "f8e4m3": 10, "f8e5m2": 12}
DLPACK_KINDS = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Alias:
    """Exports `memory` laid out as `layout` is within `whole`, and as a dtype that NumPy may lack.

    So ndmove gets strided GPU views with no peer installed.
    """

    def __init__(self, memory: Any, dtype: str, whole: Array, layout: Array) -> None:
        self.memory, self.bits = memory, 8 * layout.itemsize
        self.code = DLPACK_CODES.get(dtype, DLPACK_KINDS[layout.dtype.kind])
        self.offset = layout.ctypes.data - whole.ctypes.data
        self.shape = (ctypes.c_int64 * layout.ndim)(*layout.shape)
        self.strides = (ctypes.c_int64 * layout.ndim)(
            *(s // layout.itemsize for s in layout.strides)
        )

    def __dlpack_device__(self) -> Any:
        return self.memory.__dlpack_device__()

    def __dlpack__(self, *, stream: int | None = None, **_: Any) -> Any:
        # All work on this memory is on one stream, or waited for, so there is nothing to order.
        capsule = self.memory.__dlpack__(stream=stream and -1)
        tensor = DLTensor.from_address(capsule_pointer(capsule, b"dltensor"))
        tensor.data += self.offset
        tensor.ndim, tensor.shape, tensor.strides = len(self.shape), self.shape, self.strides
        tensor.code, tensor.bits = self.code, self.bits
        return capsule


def aligned_bytes(size: int, pinned: bool) -> Array:
    if not pinned:
        spare = np.empty(size + 4096, np.uint8)
        return np.asarray(spare[-spare.ctypes.data % 4096 :][:size])
    if importlib.util.find_spec("torch"):
        torch = importlib.import_module("torch")
        return np.asarray(torch.empty(size, dtype=torch.uint8, pin_memory=True))
    return np.asarray(importlib.import_module("cupyx").empty_pinned(size, np.uint8))


class Pool:
    """Random bytes that every case reads. As in `ndmove bench`, wide floats are all moderate."""

    PERIOD = 16 * 2_097_169  # a prime number of the widest elements, so it lines up with no axis
    data: Array = np.empty(0, np.uint8)
    period_on_gpu: Any = None

    @classmethod
    def array(cls, shape: list[int], dtype: str) -> Array:
        size = math.prod(shape) * np.dtype(STORAGE[dtype]).itemsize
        if size > cls.data.size:
            halves = np.random.default_rng(0).integers(0, 1 << 16, cls.PERIOD // 2, np.uint16)
            period = np.asarray(halves & 0x87FF | 0x3800).view(np.uint8)
            cls.data = aligned_bytes((size // cls.PERIOD + 2) * cls.PERIOD, pinned=False)
            ndmove.copy(cls.data.reshape(-1, cls.PERIOD), period)
        return cls.data[:size].view(STORAGE[dtype]).reshape(shape)

    @classmethod
    def on_gpu(cls, array: Array, dtype: str) -> Any:
        """The same bytes as `array`, a start of the pool, by copies within the GPU."""
        period = cls.data[: cls.PERIOD]
        if cls.period_on_gpu is None:
            cls.period_on_gpu = ndmove.to_device(period, device=GPU)
        memory = ndmove.empty(array.shape, dtype, device=GPU)
        whole = array.reshape(-1).view(np.uint8)
        for start in range(0, whole.size, cls.PERIOD):
            piece = whole[start : start + cls.PERIOD]
            source = Alias(cls.period_on_gpu, "u8", period, period[: piece.size])
            ndmove.copy(Alias(memory, "u8", whole, piece), source)
        return memory


def random_array(shape: list[int], dtype: str, own: bool, pinned: bool = False) -> Array:
    """Part of the pool, or a copy of it if that is to be written or pinned."""
    shared = Pool.array(shape, dtype)
    if not own and not pinned:
        return shared
    array = aligned_bytes(shared.nbytes, pinned).view(shared.dtype).reshape(shape)
    ndmove.copy(array, shared)
    return array


class Operand:
    """A dense array that starts as `initial`, and the view of it that the case uses."""

    def __init__(
        self, initial: Array, dtype: str, gpu_memory: Any, slices: str = "", axes: Any = ()
    ) -> None:
        self.initial, self.dtype, self.axes = initial, dtype, tuple(axes)
        self.on_gpu = gpu_memory is not None
        self.memory = gpu_memory if self.on_gpu else initial
        self.slices = tuple(
            slice(*(int(bound) if bound.strip() else None for bound in each.split(":")))
            for each in slices.split(",")
            if each
        )

    def view(self, array: Any, permute: str = "transpose") -> Any:
        """The case's view of any library's array. `permute` is what that library calls it."""
        array = array[self.slices] if self.slices else array
        return getattr(array, permute)(self.axes) if self.axes else array

    def alias(self, layout: Array | None = None) -> Alias:
        return Alias(
            self.memory, self.dtype, self.initial, self.initial if layout is None else layout
        )


def zeros_on_gpu(shape: list[int], dtype: str) -> Any:
    memory = ndmove.empty(shape, dtype, device=GPU)
    ndmove.fill(memory, 0)
    return memory


class Data:
    """The operands of one entry of `ndmove bench --list --json`."""

    def __init__(self, case: dict[str, Any], on_gpu: bool) -> None:
        self.case, self.on_gpu, self.op, self.axis = case, on_gpu, case["op"], case["axis"]
        self.is_transfer = bool(case["host"])
        self.writes_table = bool(case["index_shape"]) and case["view_of"] == "dst"
        self.per_element = self.op.startswith(("gather", "scatter"))
        viewed = self.make_viewed()
        shape = list(viewed.view(viewed.initial).shape)
        self.index = self.make_index(shape[self.axis]) if case["index_shape"] else None
        values = self.make_values(shape)
        self.dst, self.src = (viewed, values) if case["view_of"] == "dst" else (values, viewed)
        if not self.writes_table:  # or a copy that did nothing could pass for right
            ndmove.fill(self.dst.alias(), 77)

    def make_viewed(self) -> Operand:
        case, is_dst = self.case, self.case["view_of"] == "dst"
        dtype, on_gpu = case["to" if is_dst else "from"], self.on_gpu and not self.is_transfer
        if case["huge_table"]:
            memory = zeros_on_gpu(case["shape"], dtype) if on_gpu else None
            return Operand(self.table_at_first(), dtype, memory)
        array = random_array(case["shape"], dtype, is_dst and not on_gpu, case["host"] == "pinned")
        memory = Pool.on_gpu(array, dtype) if on_gpu else None
        return Operand(array, dtype, memory, case["slices"], case["axes"])

    def table_at_first(self) -> Array:
        """A written table's whole array. Zeros take no memory until they are touched."""
        shape, dtype = self.case["shape"], self.case["to"]
        if self.case["huge_table"]:
            return np.zeros(shape, STORAGE[dtype])
        return Pool.array(shape, dtype)

    def make_index(self, extent: int) -> Operand:
        case, dtype = self.case, self.case["index_dtype"]
        index = draw_index(case["pattern"], tuple(case["index_shape"]), extent, STORAGE[dtype])
        if case["expanded"]:  # which only cases for the CPU are
            index = as_strided(index, (index.size, case["shape"][1]), (index.itemsize, 0))
        return Operand(index, dtype, ndmove.to_device(index, device=GPU) if self.on_gpu else None)

    def make_values(self, viewed_shape: list[int]) -> Operand:
        """The other of the destination and the source."""
        case, is_dst = self.case, self.case["view_of"] == "src"
        dtype, shape = case["to" if is_dst else "from"], [] if self.op == "fill" else viewed_shape
        if self.index and self.per_element:
            shape = list(self.index.initial.shape)
        elif self.index:
            shape = shape[: self.axis] + case["index_shape"] + shape[self.axis + 1 :]
        array = random_array(case["values_shape"] or shape, dtype, is_dst and not self.on_gpu)
        memory = Pool.on_gpu(array, dtype) if self.on_gpu else None
        return Operand(array, dtype, memory, case["values_slices"], case["values_axes"])

    @staticmethod
    def can_pin() -> bool:
        return any(importlib.util.find_spec(name) for name in ("torch", "cupy"))

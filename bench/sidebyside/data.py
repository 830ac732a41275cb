"""A case's operands, in memory that every library shares."""

import ctypes
import importlib
import importlib.util
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

import ndmove

Array = NDArray[Any]

# What NumPy holds each dtype as: itself, or else its bits.
STORAGE = {
    "bool": "?", "i8": "i1", "u8": "u1", "i16": "i2", "u16": "u2", "i32": "i4", "u32": "u4",
    "i64": "i8", "u64": "u8", "f8e4m3": "u1", "f8e5m2": "u1", "f16": "f2", "bf16": "u2",
    "f32": "f4", "f64": "f8", "c64": "c8", "c128": "c16",
}  # fmt: skip
DLPACK_CODES = {"bf16": 4, "f8e4m3": 10, "f8e5m2": 12}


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
        self.memory, self.code = memory, DLPACK_CODES.get(dtype)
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
        tensor.code = self.code or tensor.code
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

    @classmethod
    def array(cls, shape: list[int], dtype: str) -> Array:
        size = math.prod(shape) * np.dtype(STORAGE[dtype]).itemsize
        if size > cls.data.size:
            halves = np.random.default_rng(0).integers(0, 1 << 16, cls.PERIOD // 2, np.uint16)
            period = np.asarray(halves & 0x87FF | 0x3800).view(np.uint8)
            cls.data = aligned_bytes((size // cls.PERIOD + 2) * cls.PERIOD, pinned=False)
            ndmove.copy(cls.data.reshape(-1, cls.PERIOD), period)
        return cls.data[:size].view(STORAGE[dtype]).reshape(shape)


def random_array(shape: list[int], dtype: str, own: bool, pinned: bool = False) -> Array:
    """Part of the pool, or a copy of it if that is to be written or pinned."""
    shared = Pool.array(shape, dtype)
    if not own and not pinned:
        return shared
    array = aligned_bytes(shared.nbytes, pinned).view(shared.dtype).reshape(shape)
    ndmove.copy(array, shared)
    return array


def draw_index(pattern: str, shape: list[int], extent: int) -> Array:
    rng = np.random.default_rng(1)
    if pattern == "uniform":
        return rng.integers(0, extent, shape)
    if pattern == "unique":
        return rng.permutation(extent)[: shape[0]]
    weights = 1 / np.arange(1, extent + 1)
    return rng.choice(rng.permutation(extent), shape, p=weights / weights.sum())


class Operand:
    """A dense array that starts as `initial`, and the view of it that the case uses."""

    def __init__(
        self, initial: Array, dtype: str, on_gpu: bool, slices: str = "", axes: Any = ()
    ) -> None:
        self.initial, self.dtype, self.on_gpu, self.axes = initial, dtype, on_gpu, tuple(axes)
        self.slices = tuple(
            slice(*(int(bound) if bound.strip() else None for bound in each.split(":")))
            for each in slices.split(",")
            if each
        )
        self.memory: Any = initial
        if on_gpu:
            self.memory = ndmove.to_device(Alias(initial, dtype, initial, initial), device="cuda")

    def view(self, array: Any, permute: str = "transpose") -> Any:
        """The case's view of any library's array. `permute` is what that library calls it."""
        array = array[self.slices] if self.slices else array
        return getattr(array, permute)(self.axes) if self.axes else array

    def alias(self, layout: Array | None = None) -> Alias:
        return Alias(
            self.memory, self.dtype, self.initial, self.initial if layout is None else layout
        )


class Data:
    """The operands of one entry of `ndmove bench --list --json`."""

    def __init__(self, case: dict[str, Any], on_gpu: bool) -> None:
        self.case, self.on_gpu, self.op, self.axis = case, on_gpu, case["op"], case["axis"]
        self.is_transfer, self.writes_table = bool(case["host"]), False
        dtypes = {"dst": case["to"], "src": case["from"]}
        dtype = dtypes.pop(case["view_of"])
        host_dst = case["view_of"] == "dst" and (self.is_transfer or not on_gpu)
        array = random_array(case["shape"], dtype, host_dst, case["host"] == "pinned")
        viewed = Operand(array, dtype, on_gpu and not case["host"], case["slices"], case["axes"])
        shape = [] if self.op == "fill" else list(viewed.view(array).shape)
        self.index = None
        if case["index_shape"]:
            index = draw_index(case["pattern"], case["index_shape"], shape[self.axis])
            self.index = Operand(index, "i64", on_gpu)
            self.writes_table = case["view_of"] == "dst"
            if self.op in ("gather", "scatter", "scatter_add"):
                shape = case["index_shape"]
            else:
                shape[self.axis : self.axis + 1] = case["index_shape"]
        other_dtype = dtypes.popitem()[1]
        host_dst = case["view_of"] == "src" and not on_gpu
        other = Operand(random_array(shape, other_dtype, host_dst), other_dtype, on_gpu)
        self.dst, self.src = (viewed, other) if case["view_of"] == "dst" else (other, viewed)
        if not self.writes_table:  # or a copy that did nothing could pass for right
            ndmove.fill(self.dst.alias(), 77)

    @staticmethod
    def can_pin() -> bool:
        return any(importlib.util.find_spec(name) for name in ("torch", "cupy"))

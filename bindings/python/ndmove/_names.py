"""What other libraries call dtypes and devices."""

import sys

LONG_NAMES = {
    "bool": "bool",
    "i8": "int8",
    "u8": "uint8",
    "i16": "int16",
    "u16": "uint16",
    "i32": "int32",
    "u32": "uint32",
    "i64": "int64",
    "u64": "uint64",
    "f8e4m3": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
    "c64": "complex64",
    "c128": "complex128",
    "f8e8m0": "float8_e8m0fnu",
    "f4e2m1x2": "float4_e2m1fn_x2",  # PyTorch's alone: ml_dtypes' float4_e2m1fn has one to a byte
}
SHORT_NAMES = {long: short for short, long in LONG_NAMES.items()} | {"bool_": "bool"}
# NumPy has these from ml_dtypes, and does not export them.
EXTENSION_DTYPES = {"f8e4m3": "u1", "f8e5m2": "u1", "f8e8m0": "u1", "bf16": "u2"}
STORAGE_DTYPES = ("f8e8m0", "f4e2m1x2")
ONLY_AS_BYTES = "it can only be copied and indexed into an array of the same dtype"
_BUILTINS: dict[type, str] = {int: "i64", float: "f64", complex: "c128"}


def dtype_name(dtype: object) -> str:
    """ndmove's name for a dtype."""
    numpy = sys.modules.get("numpy")
    if not isinstance(dtype, type):
        name = str(dtype).rpartition(".")[2]  # as in "torch.float32"
    elif numpy and issubclass(dtype, numpy.integer):  # some have C's names
        name = numpy.dtype(dtype).name
    else:
        name = _BUILTINS.get(dtype, dtype.__name__)
    name = SHORT_NAMES.get(name, name)
    if name not in LONG_NAMES:
        raise TypeError(f"ndmove has no dtype {dtype!r}: give a name such as 'f32' or 'float32'")
    return name


def device_name(device: object) -> str:
    """The backend string for one, or for a GPU's number, or a device of PyTorch, CuPy or JAX."""
    if isinstance(device, str) or hasattr(device, "type"):
        return str(device)
    if getattr(device, "platform", None) == "cpu":
        return "cpu"
    ordinal = getattr(device, "local_hardware_id", getattr(device, "id", device))
    if not hasattr(ordinal, "__index__") or isinstance(ordinal, bool):
        raise TypeError(f"device is {device!r}: give a name such as 'cpu' or 'cuda:0'")
    return f"cuda:{ordinal.__index__()}"

"""Arrays of dtypes that ndmove lacks, which move into the same dtype as words.

The extension asks only after it has refused a call, so other calls pay nothing.
"""

import math
import sys
from typing import Any

from ndmove import _arrays, _ndmove, _numpy, _torch
from ndmove._bits import Bits
from ndmove._flat import Flat
from ndmove._frameworks import framework_of
from ndmove._names import SHORT_NAMES

_WORDS = {1: "uint8", 2: "uint16", 4: "uint32", 8: "uint64", 16: "complex128"}
_DL_HANDLE = 3
_DL_FLOAT8 = {7: "e3m4", 8: "e4m3", 9: "e4m3b11fnuz", 11: "e4m3fnuz", 13: "e5m2fnuz"}


def _is_like_numpy(given: object) -> bool:
    return hasattr(getattr(given, "dtype", None), "isnative") and hasattr(given, "__array__")


def _foreign_dtype(given: Any) -> Any:
    """None for one of ndmove's. Only the 8-bit floats are sure to be alike in all libraries."""
    dtype: Any = getattr(given, "dtype", None)
    if framework_of(type(given)) == "torch":
        name = str(dtype).removeprefix("torch.")
    elif _is_like_numpy(given):
        name = dtype.name if dtype.isnative else ""
    elif hasattr(given, "__dlpack__") and not isinstance(given, _ndmove.Tensor):
        dtype = _ndmove._foreign_dlpack_dtype(_arrays.peek(given))
        is_float8 = dtype and dtype[0] in _DL_FLOAT8 and dtype[1:3] == (8, 1)
        name = f"float8_{_DL_FLOAT8[dtype[0]]}" if is_float8 else ""
    else:
        return None
    return None if name in SHORT_NAMES else name if name.startswith("float8_") else dtype


def _bytes_in_fields(dtype: Any) -> int:
    if dtype.base.names is None:
        return int(dtype.itemsize)
    return math.prod(dtype.shape) * sum(_bytes_in_fields(dtype.base[n]) for n in dtype.base.names)


def _plain_numpy(given: Any, name: str, is_written: bool) -> Any:
    np = sys.modules["numpy"]
    if given.dtype.hasobject:
        raise TypeError(f"{name} has dtype {given.dtype}, whose object references are no bytes")
    if not is_written:
        return _numpy.input_array(np, given, name)
    _numpy.refuse_hidden_meaning(np, given, name, is_written)
    if not isinstance(given, np.ndarray):
        raise TypeError(f"{name} is a {type(given).__name__}, which has no array memory to write")
    has_gaps = _bytes_in_fields(given.dtype) != given.itemsize
    if has_gaps and getattr(given.base, "dtype", given.dtype) != given.dtype:
        raise TypeError(
            f"{name} is a view with gaps between its fields, where other fields may lie: "
            "move the fields one by one"
        )
    return np.asarray(given)


def _as_words(given: Any, name: str, is_written: bool) -> Any:
    """A NumPy array keeps its dtype, since its words depend on the other operand."""
    if framework_of(type(given)) == "torch":
        tensor = _torch.plain(given, name, is_written)
        return tensor.view(getattr(sys.modules["torch"], _WORDS[tensor.element_size()]))
    if _is_like_numpy(given):
        return _plain_numpy(given, name, is_written)
    code, bits, lanes, is_padded = _ndmove._foreign_dlpack_dtype(_arrays.peek(given))
    size = (bits if bits % 8 == 0 else 8 if is_padded else bits * lanes) / 8
    if code == _DL_HANDLE or size not in _WORDS:
        raise TypeError(
            f"{name} has DLPack's type {code} of {bits} bits and {lanes} lanes, whose elements are "
            "references, or no whole words"
        )
    return Bits(given, _WORDS[int(size)])


def _convert_pair(dst: Any, src: Any, names: tuple[str, str]) -> tuple[Any, Any, int]:
    """Both as words, and how many make an element. More than one are a new last axis."""
    dtype, other = _foreign_dtype(dst), _foreign_dtype(src)
    if type(dtype) is not type(other) or dtype != other:
        shown = f"DLPack's type {dtype[:3]}" if isinstance(dtype, tuple) else f"dtype {dtype}"
        raise TypeError(
            f"{names[0]} has {shown}, which ndmove lacks, so {names[1]} must be an array of the "
            "same dtype"
        )
    pair = [_as_words(dst, names[0], True), _as_words(src, names[1], False)]
    arrays = [each for each in pair if framework_of(type(each)) == "numpy"]
    if not arrays:
        return pair[0], pair[1], 1
    steps = [s for each in arrays for n, s in zip(each.shape, each.strides, strict=True) if n > 1]
    size = arrays[0].itemsize
    word = math.gcd(max(_WORDS), size, *steps)
    for k, each in enumerate(pair):
        if framework_of(type(each)) == "numpy":
            pair[k] = (each if word == size else each[..., None]).view(_WORDS[word])
    return pair[0], pair[1], size // word


def _on_host(index: Any, stream: object) -> Any:
    array = sys.modules["numpy"].asarray(_ndmove.to_host(index, stream=stream))
    return array if array.size else array.astype("int64")


def _count_axes(indices: object) -> int:
    if isinstance(indices, tuple):
        return sum(each.axes if isinstance(each, Flat) else 1 for each in indices)
    return 0 if indices is None else _count_axes((indices,))


def _allow_for_words(function: str, given: dict[str, Any], words: int) -> None:
    """Changes the other arguments, so that none of them reaches the new axis."""
    np, stream = sys.modules["numpy"], given.get("stream")
    ranks = {side: given[side].ndim - 1 for side in ("dst", "src")}
    if "axis" in given:
        table = "src" if function in ("index_select", "gather") else "dst"
        if not -ranks[table] <= given["axis"] < ranks[table]:
            raise ValueError(f"axis is {given['axis']}, but {table} has rank {ranks[table]}")
        given["axis"] %= ranks[table]
    if function in ("gather", "scatter"):
        index = _on_host(given["index"], stream)
        given["index"] = np.broadcast_to(index[..., None], (*index.shape, words))
    if function == "copy_window":
        given["extent"] = [*np.atleast_1d(given["extent"]), words]
        for start in ("dst_start", "src_start"):
            if given[start] is not None:
                vector = np.atleast_1d(_on_host(given[start], stream))
                origin = np.array([given.get("index_base", 0)], vector.dtype)
                given[start] = np.concatenate([vector, origin])
    for side, rank in ranks.items():
        axes = _count_axes(given.get(f"{side}_index")) or given.get("offsets") is not None
        if axes > rank:
            raise ValueError(f"{side} has rank {rank}, but is indexed on {axes:d} axes")


def retry(function: str, given: dict[str, Any]) -> bool:
    """Makes the call with words, and gives False if no destination needs that."""
    if function == "copy_batch":
        dsts, srcs = list(given["dsts"]), list(given["srcs"])
        foreign = [k for k, dst in enumerate(dsts) if _foreign_dtype(dst) is not None]
        if not foreign:
            return False
        for k in foreign:
            dsts[k], srcs[k], _ = _convert_pair(dsts[k], srcs[k], (f"dsts[{k}]", f"srcs[{k}]"))
        given.update(dsts=dsts, srcs=srcs)
    elif _foreign_dtype(given["dst"]) is None:
        return False
    else:
        dst, src, words = _convert_pair(given["dst"], given["src"], ("dst", "src"))
        given.update(dst=dst, src=src)
        if words > 1:
            _allow_for_words(function, given, words)
    getattr(_ndmove, function)(**given)
    return True

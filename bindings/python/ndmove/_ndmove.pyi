from collections.abc import Iterable, Sequence
from typing import (
    Any,
    Literal,
    Protocol,
    SupportsComplex,
    SupportsFloat,
    SupportsIndex,
    TypeAlias,
    final,
)

from typing_extensions import Buffer

from ndmove._bits import Bits
from ndmove._flat import Flat

__version__: str
_AS_TORCH_KERNEL: object

# Only that the method exists: each library declares it in its own way.
class _DLPack(Protocol):
    @property
    def __dlpack__(self) -> Any: ...

class _NumPyLike(Protocol):
    @property
    def __array__(self) -> Any: ...

class _ArrayInterface(Protocol):
    @property
    def __array_interface__(self) -> Any: ...

_Array: TypeAlias = _DLPack | _NumPyLike | _ArrayInterface | Buffer | Bits
_Source: TypeAlias = (
    _Array | Sequence[Any] | SupportsIndex | SupportsFloat | SupportsComplex | complex
)
_Index: TypeAlias = _Array | Sequence[Any] | SupportsIndex
_Shape: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
_Indices: TypeAlias = _Index | Flat | tuple[_Index | Flat, ...]
_IndexMode: TypeAlias = Literal["check", "strict", "skip", "clamp", "wrap"]
_Reduction: TypeAlias = Literal["sum", "prod", "min", "max", "mean"]
_Block: TypeAlias = str | SupportsIndex | Sequence[SupportsIndex | None]

@final
class Tensor:
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> str: ...
    @property
    def device(self) -> str: ...
    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any: ...
    def __array__(self, dtype: object = None, copy: bool | None = None) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...

def copy(
    dst: _Array,
    src: _Source,
    *,
    saturate: bool = False,
    stream: object = None,
    asynchronous: bool = False,
) -> None: ...
def fill(
    dst: _Array,
    value: _Source,
    *,
    saturate: bool = False,
    stream: object = None,
    asynchronous: bool = False,
) -> None: ...
def copy_window(
    dst: _Array,
    dst_start: _Index | None,
    src: _Source,
    src_start: _Index | None,
    extent: _Shape,
    *,
    index_mode: _IndexMode = "check",
    index_base: Literal[0, 1] = 0,
    saturate: bool = False,
    stream: object = None,
    asynchronous: bool = False,
) -> None: ...
def copy_batch(
    dsts: Iterable[_Array],
    srcs: Iterable[_Source],
    *,
    saturate: bool = False,
    stream: object = None,
    asynchronous: bool = False,
) -> None: ...
def index_select(
    dst: _Array,
    src: _Source,
    axis: int,
    index: _Index,
    *,
    index_mode: _IndexMode = "check",
    index_base: Literal[0, 1] = 0,
    any_order: bool = False,
    saturate: bool = False,
    stream: object = None,
    asynchronous: bool = False,
) -> None: ...
def gather(
    dst: _Array,
    src: _Source,
    axis: int,
    index: _Index,
    *,
    index_mode: _IndexMode = "check",
    index_base: Literal[0, 1] = 0,
    any_order: bool = False,
    saturate: bool = False,
    stream: object = None,
    asynchronous: bool = False,
) -> None: ...
def index_copy(
    dst: _Array,
    src: _Source,
    axis: int,
    index: _Index,
    *,
    index_mode: _IndexMode = "check",
    index_base: Literal[0, 1] = 0,
    any_order: bool = False,
    saturate: bool = False,
    stream: object = None,
    asynchronous: bool = False,
) -> None: ...
def scatter(
    dst: _Array,
    src: _Source,
    axis: int,
    index: _Index,
    *,
    index_mode: _IndexMode = "check",
    index_base: Literal[0, 1] = 0,
    any_order: bool = False,
    saturate: bool = False,
    stream: object = None,
    asynchronous: bool = False,
) -> None: ...
def index_add(
    dst: _Array,
    src: _Source,
    axis: int,
    index: _Index,
    *,
    index_mode: _IndexMode = "check",
    index_base: Literal[0, 1] = 0,
    any_order: bool = False,
    saturate: bool = False,
    stream: object = None,
    asynchronous: bool = False,
) -> None: ...
def scatter_add(
    dst: _Array,
    src: _Source,
    axis: int,
    index: _Index,
    *,
    index_mode: _IndexMode = "check",
    index_base: Literal[0, 1] = 0,
    any_order: bool = False,
    saturate: bool = False,
    stream: object = None,
    asynchronous: bool = False,
) -> None: ...
def index_reduce(
    dst: _Array,
    src: _Source,
    axis: int,
    index: _Index,
    reduction: _Reduction,
    *,
    include_self: bool = True,
    index_mode: _IndexMode = "check",
    index_base: Literal[0, 1] = 0,
    any_order: bool = False,
    saturate: bool = False,
    stream: object = None,
    asynchronous: bool = False,
) -> None: ...
def scatter_reduce(
    dst: _Array,
    src: _Source,
    axis: int,
    index: _Index,
    reduction: _Reduction,
    *,
    include_self: bool = True,
    index_mode: _IndexMode = "check",
    index_base: Literal[0, 1] = 0,
    any_order: bool = False,
    saturate: bool = False,
    stream: object = None,
    asynchronous: bool = False,
) -> None: ...
def move(
    dst: _Array,
    src: _Source,
    *,
    dst_index: _Indices | None = None,
    src_index: _Indices | None = None,
    offsets: _Index | None = None,
    order: _Index | None = None,
    weight: _Source | None = None,
    reduction: _Reduction | None = None,
    include_self: bool = True,
    clear: bool = False,
    count: _Index | None = None,
    arg: _Array | None = None,
    index_mode: _IndexMode = "check",
    index_base: Literal[0, 1] = 0,
    any_order: bool = False,
    saturate: bool = False,
    stream: object = None,
    asynchronous: bool = False,
) -> None: ...
def index_dot(
    dst: _Array,
    a: _Source,
    b: _Source,
    a_index: _Index,
    b_index: _Index,
    *,
    index_mode: _IndexMode = "check",
    index_base: Literal[0, 1] = 0,
    saturate: bool = False,
    stream: object = None,
    asynchronous: bool = False,
) -> None: ...
def group(
    order: _Array,
    offsets: _Array,
    index: _Index,
    *,
    index_mode: _IndexMode = "check",
    index_base: Literal[0, 1] = 0,
    stream: object = None,
    asynchronous: bool = False,
) -> None: ...
def nonzero(
    positions: _Array,
    count: _Array,
    mask: _Source,
    *,
    index_base: Literal[0, 1] = 0,
    stream: object = None,
    asynchronous: bool = False,
) -> None: ...
def quantize(
    dst: _Array,
    scales: _Source,
    src: _Source,
    block: _Block,
    *,
    rule: str | None = "divide",
    apply: str | None = "divide",
    least: float = 0.0,
    zero: _Source | None = None,
    tensor_scale: _Source | None = None,
    saturate: bool = False,
    stream: object = None,
    asynchronous: bool = False,
) -> None: ...
def dequantize(
    dst: _Array,
    src: _Source,
    scales: _Source,
    block: _Block,
    *,
    zero: _Source | None = None,
    tensor_scale: _Source | None = None,
    saturate: bool = False,
    stream: object = None,
    asynchronous: bool = False,
) -> None: ...
def tensor_scale(
    dst: _Array, src: _Source, *, stream: object = None, asynchronous: bool = False
) -> None: ...
def tile_scales(
    dst: _Array,
    scales: _Source,
    *,
    saturate: bool = False,
    stream: object = None,
    asynchronous: bool = False,
) -> None: ...
def to_device(
    src: _Source,
    dtype: object = None,
    *,
    device: object = None,
    saturate: bool = False,
    stream: object = None,
    asynchronous: bool = False,
) -> Tensor: ...
def to_host(
    src: _Source,
    dtype: object = None,
    *,
    pinned: bool = False,
    saturate: bool = False,
    stream: object = None,
) -> Tensor: ...
def empty(
    shape: _Shape,
    dtype: object,
    *,
    device: object = None,
    pinned: bool = False,
    stream: object = None,
) -> Tensor: ...
def sync() -> None: ...
def trim() -> None: ...
def set_threads(threads: int | None, /) -> None: ...
def get_threads() -> int: ...
def _compare(a: object, b: object, stream: object, a_name: str, b_name: str, /) -> Any: ...
def _digest(array: object, stream: object, /) -> int: ...
def _recipe(name: str, shape: _Shape, /) -> tuple[Any, ...]: ...
def _foreign_dlpack_dtype(capsule: object, /) -> Any: ...
def _torch_kernel(*parts: object) -> Any: ...
def _has_bad_index() -> bool: ...
def _event_is_done(event: object, /) -> bool: ...
def _event_wait(event: object, /) -> None: ...

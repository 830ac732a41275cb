from collections.abc import Iterable, Sequence
from typing import Any, Literal, Protocol, SupportsComplex, SupportsFloat, SupportsIndex, final

__version__: str

class _DLPack(Protocol):
    def __dlpack__(self, *args: Any, **kwargs: Any) -> Any: ...
    def __dlpack_device__(self) -> tuple[Any, int]: ...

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
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...

def copy(
    dst: _DLPack,
    src: _DLPack,
    *,
    saturate: bool = False,
    stream: object = None,
    asynchronous: bool = False,
) -> None: ...
def fill(
    dst: _DLPack,
    value: _DLPack | complex | SupportsIndex | SupportsFloat | SupportsComplex,
    *,
    saturate: bool = False,
    stream: object = None,
    asynchronous: bool = False,
) -> None: ...
def copy_window(
    dst: _DLPack,
    dst_start: _DLPack | int | Sequence[int] | None,
    src: _DLPack,
    src_start: _DLPack | int | Sequence[int] | None,
    extent: int | Sequence[int],
    *,
    index_mode: Literal["check", "skip", "clamp", "wrap"] = "check",
    index_base: Literal[0, 1] = 0,
    saturate: bool = False,
    stream: object = None,
    asynchronous: bool = False,
) -> None: ...
def copy_batch(
    dsts: Iterable[_DLPack],
    srcs: Iterable[_DLPack],
    *,
    saturate: bool = False,
    stream: object = None,
    asynchronous: bool = False,
) -> None: ...
def index_select(
    dst: _DLPack,
    src: _DLPack,
    axis: int,
    index: _DLPack,
    *,
    index_mode: Literal["check", "skip", "clamp", "wrap"] = "check",
    index_base: Literal[0, 1] = 0,
    any_order: bool = False,
    saturate: bool = False,
    stream: object = None,
    asynchronous: bool = False,
) -> None: ...
def gather(
    dst: _DLPack,
    src: _DLPack,
    axis: int,
    index: _DLPack,
    *,
    index_mode: Literal["check", "skip", "clamp", "wrap"] = "check",
    index_base: Literal[0, 1] = 0,
    any_order: bool = False,
    saturate: bool = False,
    stream: object = None,
    asynchronous: bool = False,
) -> None: ...
def index_copy(
    dst: _DLPack,
    src: _DLPack,
    axis: int,
    index: _DLPack,
    *,
    index_mode: Literal["check", "skip", "clamp", "wrap"] = "check",
    index_base: Literal[0, 1] = 0,
    any_order: bool = False,
    saturate: bool = False,
    stream: object = None,
    asynchronous: bool = False,
) -> None: ...
def scatter(
    dst: _DLPack,
    src: _DLPack,
    axis: int,
    index: _DLPack,
    *,
    index_mode: Literal["check", "skip", "clamp", "wrap"] = "check",
    index_base: Literal[0, 1] = 0,
    any_order: bool = False,
    saturate: bool = False,
    stream: object = None,
    asynchronous: bool = False,
) -> None: ...
def index_add(
    dst: _DLPack,
    src: _DLPack,
    axis: int,
    index: _DLPack,
    *,
    index_mode: Literal["check", "skip", "clamp", "wrap"] = "check",
    index_base: Literal[0, 1] = 0,
    any_order: bool = False,
    saturate: bool = False,
    stream: object = None,
    asynchronous: bool = False,
) -> None: ...
def scatter_add(
    dst: _DLPack,
    src: _DLPack,
    axis: int,
    index: _DLPack,
    *,
    index_mode: Literal["check", "skip", "clamp", "wrap"] = "check",
    index_base: Literal[0, 1] = 0,
    any_order: bool = False,
    saturate: bool = False,
    stream: object = None,
    asynchronous: bool = False,
) -> None: ...
def index_reduce(
    dst: _DLPack,
    src: _DLPack,
    axis: int,
    index: _DLPack,
    reduction: Literal["sum", "prod", "min", "max"],
    *,
    index_mode: Literal["check", "skip", "clamp", "wrap"] = "check",
    index_base: Literal[0, 1] = 0,
    any_order: bool = False,
    saturate: bool = False,
    stream: object = None,
    asynchronous: bool = False,
) -> None: ...
def scatter_reduce(
    dst: _DLPack,
    src: _DLPack,
    axis: int,
    index: _DLPack,
    reduction: Literal["sum", "prod", "min", "max"],
    *,
    index_mode: Literal["check", "skip", "clamp", "wrap"] = "check",
    index_base: Literal[0, 1] = 0,
    any_order: bool = False,
    saturate: bool = False,
    stream: object = None,
    asynchronous: bool = False,
) -> None: ...
def to_device(
    src: _DLPack,
    dtype: object = None,
    *,
    device: str | None = None,
    saturate: bool = False,
    stream: object = None,
    asynchronous: bool = False,
) -> Tensor: ...
def to_host(
    src: _DLPack, dtype: object = None, *, saturate: bool = False, stream: object = None
) -> Tensor: ...
def empty(
    shape: int | Sequence[int], dtype: object, *, device: str | None = None, stream: object = None
) -> Tensor: ...
def sync() -> None: ...

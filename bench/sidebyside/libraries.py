"""How each library does a case: its best ordinary usage, in place wherever it can."""

import functools
import importlib
import importlib.util
import os
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

import ndmove
from sidebyside.data import DLPACK_CODES, Data, Operand

Step = Callable[[], Any]

CROWDED_TARGET = 10_000  # updates

ML_DTYPES = {"bf16": "bfloat16", "f8e4m3": "float8_e4m3fn", "f8e5m2": "float8_e5m2"}


def numpy_dtype(operand: Operand) -> Any:
    if operand.dtype in DLPACK_CODES:
        return getattr(importlib.import_module("ml_dtypes"), ML_DTYPES[operand.dtype])
    return operand.initial.dtype


def positions(xp: Any, data: Data, index: Any) -> Any:
    """The subscript that names an indexed write's targets, in a NumPy-like module."""
    if not data.op.startswith("scatter"):
        return (slice(None),) * data.axis + (index,)
    where = list(xp.ix_(*(xp.arange(extent) for extent in index.shape)))
    where[data.axis] = index
    return tuple(where)


def torch_arrays(data: Data) -> list[Any]:
    """The whole arrays of the destination, the source and any index."""
    torch = importlib.import_module("torch")
    operands = (data.dst, data.src, data.index)
    return [torch.from_dlpack(x.memory if x.on_gpu else x.alias()) for x in operands if x]


def torch_views(data: Data) -> list[Any]:
    dst, src, *index = torch_arrays(data)
    return [data.dst.view(dst, "permute"), data.src.view(src, "permute"), *index]


class Library:
    name: str
    version: str

    def prepare(self, data: Data) -> Step | None:
        """One call of the case, or None if it is not one for this library."""
        raise NotImplementedError

    def adopt(self, torch_code: Step) -> Step | None:
        """The same for a case that is given as PyTorch's code."""
        return None

    def wait(self, result: Any) -> None:
        """Wait for all steps so far. `result` is what the last one returned."""


class Ndmove(Library):
    name, version = "ndmove", ndmove.__version__

    def __init__(self, on_gpu: bool) -> None:
        self.on_gpu = on_gpu

    @staticmethod
    def best_backend() -> str:
        return ndmove.empty(1, "u8").device.split(":")[0]

    def options(self, data: Data) -> dict[str, Any]:
        if not data.index:
            return {}
        options = {"index_mode": data.case["index_mode"], "any_order": data.case["any_order"]}
        return options | ({"reduction": "max"} if data.op.endswith("reduce") else {})

    def operands(self, data: Data) -> list[Any]:
        """An alias is exported by Python code, which a small call would show."""
        if data.case["group"] == "cpu_ladder" and importlib.util.find_spec("torch"):
            return torch_views(data)
        if data.case["group"] == "images" and not self.on_gpu:
            return [each.view(each.initial) for each in (data.dst, data.src)]
        return [
            each.alias(each.view(each.initial)) for each in (data.dst, data.src, data.index) if each
        ]

    def prepare(self, data: Data, **changes: Any) -> Step:
        dst, src, *index = self.operands(data)
        rest = (data.axis, *index) if index else ()
        function, options = getattr(ndmove, data.op), self.options(data) | changes
        return functools.partial(function, dst, src, *rest, asynchronous=self.on_gpu, **options)

    def wait(self, result: Any) -> None:
        ndmove.sync()


class Torch(Library):
    name = "PyTorch"

    def __init__(self, on_gpu: bool) -> None:
        self.torch, self.on_gpu = importlib.import_module("torch"), on_gpu
        self.version = str(self.torch.__version__)
        if on_gpu and not self.torch.cuda.is_available():
            raise ImportError("this PyTorch has no CUDA")
        # Or deterministic mode would also spend time on filling every temporary.
        self.torch.utils.deterministic.fill_uninitialized_memory = False

    def function(self, data: Data) -> Callable[..., Any]:
        torch, axis = self.torch, data.axis
        if not data.index:
            return lambda dst, src: dst.copy_(src, non_blocking=True)
        if data.op == "scatter_reduce":
            return lambda dst, src, index: dst.scatter_reduce_(axis, index, src, "amax")
        if data.op == "index_copy" and data.dst.dtype.startswith("f8"):  # no cast, and no fp8
            return lambda dst, src, index: dst.view(torch.uint8).index_copy_(
                axis, index, src.to(dst.dtype).view(torch.uint8)
            )
        if data.writes_table:
            write = getattr(torch.Tensor, data.op + "_")
            return lambda dst, src, index: write(dst, axis, index, src)
        read = getattr(torch, data.op)
        return lambda dst, src, index: read(src, axis, index, out=dst)

    def prepare(self, data: Data) -> Step | None:
        narrow_sum = data.op.endswith("add") and data.dst.dtype in ("i8", "u8", "i16")
        few_targets = data.src.initial.size > CROWDED_TARGET * data.dst.initial.size
        if self.on_gpu and narrow_sum and (few_targets or data.case["pattern"] in ("hot", "zipf")):
            raise TimeoutError("a crowded target can take it over a minute")
        self.torch.use_deterministic_algorithms(
            isinstance(self, TorchDeterministic) and data.writes_table
        )
        # A compiled copy has to make its own views. For an eager one, that would count as its time.
        is_compiled_copy = isinstance(self, TorchCompiled) and not data.index
        tensors = torch_arrays(data) if is_compiled_copy else torch_views(data)
        if data.index and data.op not in ("index_select", "index_add"):
            tensors[2] = tensors[2].long()
        return functools.partial(self.function(data), *tensors)

    def adopt(self, torch_code: Step) -> Step | None:
        self.torch.use_deterministic_algorithms(isinstance(self, TorchDeterministic))
        return torch_code

    def wait(self, result: Any) -> None:
        if self.on_gpu:
            self.torch.cuda.synchronize()


class TorchDeterministic(Torch):
    """Reads are deterministic as they are, so only the sweep repeats them under this name."""

    name = "deterministic"

    def prepare(self, data: Data) -> Step | None:
        wanted = data.writes_table or data.case["group"] == "index_sweep"
        return super().prepare(data) if wanted else None


class TorchCompiled(Torch):
    name = "torch.compile"

    def function(self, data: Data) -> Callable[..., Any]:
        eager = super().function(data)

        def in_place(
            dst: Any, src: Any, *index: Any
        ) -> None:  # a returned view would be made afresh
            if not index:
                dst, src = data.dst.view(dst, "permute"), data.src.view(src, "permute")
            eager(dst, src, *index)

        self.torch.compiler.reset()
        compiled: Callable[..., Any] = self.torch.compile(in_place, dynamic=False)
        return compiled

    def prepare(self, data: Data) -> Step | None:
        return None if data.is_transfer else super().prepare(data)

    def adopt(self, torch_code: Step) -> Step | None:
        self.torch.compiler.reset()
        compiled: Step = self.torch.compile(super().adopt(torch_code), dynamic=False)
        return compiled


class NumPy(Library):
    name, version = "NumPy", np.__version__
    xp: Any = np

    def __init__(self, on_gpu: bool) -> None:
        pass

    def array(self, operand: Operand) -> Any:
        return operand.view(operand.initial.view(numpy_dtype(operand)))

    def prepare(self, data: Data) -> Step | None:
        xp, dst, src = self.xp, self.array(data.dst), self.array(data.src)
        if not data.index:
            return lambda: xp.copyto(dst, src, casting="unsafe")
        index = self.array(data.index)
        if data.op == "index_select":  # NumPy's default mode works through a buffer
            mode = {"mode": "wrap"} if xp is np else {}
            return lambda: xp.take(src, index, data.axis, out=dst, **mode)
        if data.op == "gather":
            return lambda: xp.take_along_axis(src, index, data.axis)
        where = positions(xp, data, index)
        if data.op.endswith("add"):
            return lambda: xp.add.at(dst, where, src)
        if data.op.endswith("reduce"):
            return lambda: xp.maximum.at(dst, where, src)
        return lambda: dst.__setitem__(where, src)


class OpenCV(Library):
    name = "OpenCV"

    def __init__(self, on_gpu: bool) -> None:
        self.cv2 = importlib.import_module("cv2")
        self.version = self.cv2.__version__

    def prepare(self, data: Data) -> Step | None:
        cv2, dst, src = self.cv2, data.dst.initial, data.src.initial
        if data.case["group"] != "images" or data.on_gpu:
            return None
        if data.case["slices"] == ":, ::-1":
            return functools.partial(cv2.flip, src, 1, dst)
        return functools.partial(cv2.cvtColor, src, cv2.COLOR_RGB2BGR, dst)


class CuPy(NumPy):
    name = "CuPy"

    def __init__(self, on_gpu: bool) -> None:
        self.xp = importlib.import_module("cupy")
        self.version = self.xp.__version__

    def array(self, operand: Operand) -> Any:
        return (
            operand.view(self.xp.from_dlpack(operand.memory))
            if operand.on_gpu
            else super().array(operand)
        )

    def prepare(self, data: Data) -> Step | None:
        if not data.is_transfer:
            return super().prepare(data)
        dst, src = self.array(data.dst), self.array(data.src)
        if data.src.on_gpu:
            return lambda: src.get(out=dst) if dst.flags.c_contiguous else np.copyto(dst, src.get())
        if src.flags.c_contiguous and src.dtype == dst.dtype:
            return lambda: dst.set(src)
        return lambda: self.xp.copyto(dst, self.xp.asarray(src), casting="unsafe")

    def wait(self, result: Any) -> None:
        self.xp.cuda.runtime.deviceSynchronize()


class Jax(Library):
    """Results come from JAX's own pool, except that an indexed write donates its table."""

    name = "JAX"

    def __init__(self, on_gpu: bool) -> None:
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        self.jax = importlib.import_module("jax")
        self.jax.config.update("jax_enable_x64", True)
        self.version, self.device = (
            self.jax.__version__,
            self.jax.devices("cuda" if on_gpu else "cpu")[0],
        )

    def array(self, operand: Operand) -> Any:
        if operand.on_gpu:
            return self.jax.numpy.from_dlpack(operand.memory)
        return self.jax.device_put(operand.initial.view(numpy_dtype(operand)), self.device)

    def transfer(self, data: Data) -> Step:
        if data.dst.on_gpu:
            src = data.src.view(data.src.initial)
            return lambda: self.jax.device_put(src, self.device).astype(numpy_dtype(data.dst))
        dst, array = data.dst.view(data.dst.initial), self.array(data.src)
        if dst.flags.c_contiguous:  # of a copy, since an array remembers its value on the host
            return lambda: np.asarray(array.copy())
        return lambda: np.copyto(dst, np.asarray(array.copy()))

    def prepare(self, data: Data) -> Step | None:
        if data.is_transfer:
            return self.transfer(data)
        jit, jnp, src = self.jax.jit, self.jax.numpy, self.array(data.src)
        if not data.index:
            copy = jit(lambda array: jnp.array(data.src.view(array), numpy_dtype(data.dst)))
            return (lambda: copy(src)) if data.case["view_of"] == "src" else None
        index = self.array(data.index)
        if not data.writes_table:
            take = jnp.take if data.op == "index_select" else jnp.take_along_axis
            read = jit(lambda array, index: take(data.src.view(array), index, data.axis))
            return lambda: read(src, index)
        is_view = data.dst.slices or data.dst.axes
        return None if is_view or data.op.endswith("reduce") else self.write(data, src, index)

    def write(self, data: Data, src: Any, index: Any) -> Step:
        jit, jnp = self.jax.jit, self.jax.numpy

        def update(table: Any, src: Any, index: Any) -> Any:
            at, src = table.at[positions(jnp, data, index)], data.src.view(src).astype(table.dtype)
            return at.add(src) if data.op.endswith("add") else at.set(src)

        write, table = jit(update, donate_argnums=0), self.array(data.dst).copy()

        def step() -> Any:
            nonlocal table
            table = write(table, src, index)
            return table

        return step

    def wait(self, result: Any) -> None:
        self.jax.block_until_ready(result)


def installed_peers(on_gpu: bool, wanted: set[str]) -> list[Library]:
    peers: list[Library] = []
    for peer in (Torch, TorchDeterministic, TorchCompiled, CuPy if on_gpu else NumPy, Jax, OpenCV):
        if peer.name not in wanted:
            continue
        try:
            peers.append(peer(on_gpu))
        except (ImportError, RuntimeError) as reason:
            print(f"without {peer.name}: {reason}", file=sys.stderr)
    return peers

"""PyTorch's tensors, on the CPU and on a GPU if there is one."""

import subprocess
import sys

import numpy as np
import pytest

import ndmove

torch = pytest.importorskip("torch")


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    return torch.device(request.param)


def values_of(src):
    return np.asarray(ndmove.to_host(src)).tolist()


def test_negated_and_conjugated_views_give_their_values(device):
    z = torch.tensor([1 + 2j, 3 - 4j], device=device)
    assert values_of(z.conj().imag) == [-2, 4]
    assert values_of(z.conj()) == [1 - 2j, 3 + 4j]
    for view in (z.conj().imag, z.conj()):
        with pytest.raises(ValueError, match="negated or conjugated"):
            ndmove.fill(view, 7)
    assert z.tolist() == [1 + 2j, 3 - 4j]


def gather_with_a_bad_index(dst):
    with pytest.raises(IndexError):
        ndmove.gather(dst, [1], 0, [0, 0, 5])


@pytest.mark.parametrize(
    "write",
    [
        lambda x: ndmove.fill(x, 7),
        lambda x: ndmove.copy(x[1:], x[:2], asynchronous=True),
        lambda x: ndmove.copy_batch([np.zeros(1), x], [1, 2]),
        lambda x: ndmove.copy_window(x, None, np.zeros(2), None, 1),
        lambda x: ndmove.index_add(x, 1, 0, [0]),
        gather_with_a_bad_index,
    ],
)
def test_autograd_learns_of_a_write(device, write):
    w, x = torch.ones(3, device=device, requires_grad=True), torch.ones(3, device=device)
    y = (w * x).sum()
    ndmove.copy(torch.empty_like(x), x)
    with pytest.raises(IndexError):
        ndmove.index_add(x, 1, 0, [3])
    y.backward(retain_graph=True)
    write(x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.backward()


def test_parameters_work_where_no_gradient_is_lost(device):
    weight = torch.nn.Parameter(torch.zeros(3, device=device))
    for call in (lambda: ndmove.fill(weight, 1), lambda: ndmove.to_host(weight)):
        with pytest.raises(BufferError, match="requires grad"):
            call()
    with torch.no_grad():
        ndmove.index_add(weight, 2, 0, [1])
        assert values_of(weight) == [0, 2, 0]
    with torch.inference_mode():
        result = torch.empty(3, device=device)
        ndmove.copy(result, weight)
    assert result.tolist() == [0, 2, 0]


def test_a_tangent_is_not_dropped(device):
    ones = torch.ones(2, device=device)
    with torch.autograd.forward_ad.dual_level():
        assert values_of(ones) == [1, 1]
        with pytest.raises(BufferError, match="tangent"):
            ndmove.to_host(torch.autograd.forward_ad.make_dual(ones, ones))


@pytest.mark.parametrize("left", [0, 396])
def test_a_view_of_freed_storage_is_refused(device, left):
    base = torch.zeros(100, device=device)
    view = base[10:]
    base.untyped_storage().resize_(left)
    for call in (lambda: ndmove.fill(view, 1), lambda: ndmove.to_host(view)):
        with pytest.raises(ValueError, match="no memory of its own"):
            call()


def fake_tensor():
    with torch._subclasses.FakeTensorMode():
        return torch.ones(4)[1:]


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (lambda: torch.empty(4, device="meta")[1:], ValueError, "no memory"),
        (lambda: torch._efficientzerotensor(4)[1:], ValueError, "no memory"),
        (lambda: torch.eye(2).to_sparse(), TypeError, "sparse"),
        (lambda: torch.eye(2).to_sparse_csr(), TypeError, "sparse"),
        (lambda: torch.nested.nested_tensor([torch.ones(1), torch.ones(2)]), TypeError, "nested"),
        (lambda: torch.quantize_per_tensor(torch.ones(2), 1, 0, torch.qint8), TypeError, "quant"),
        (lambda: torch.masked.masked_tensor(torch.ones(1), torch.ones(1) > 0), TypeError, "wraps"),
        (fake_tensor, TypeError, "FakeTensor"),
    ],
)
def test_tensors_that_are_not_their_bytes_are_refused(make, error, words):
    with pytest.raises(error, match=words):
        ndmove.to_host(make())


@pytest.mark.parametrize("transform", ["vmap", "functionalize", "grad"])
def test_tensors_inside_a_transform_are_refused(transform):
    with pytest.raises(ValueError, match="no memory of its own"):
        getattr(torch.func, transform)(lambda t: ndmove.to_host(t[1:]))(torch.ones(3, 3))


def test_a_lazy_clone_is_written_alone(device):
    original = torch.zeros(3, device=device)
    clone = torch._lazy_clone(original)
    ndmove.fill(clone, 1)
    assert (original.tolist(), clone.tolist()) == ([0, 0, 0], [1, 1, 1])


def test_the_rows_of_an_edge_index_are_indices(device):
    geometric = pytest.importorskip("torch_geometric")
    edges = geometric.EdgeIndex([[0, 1, 2], [2, 2, 0]], device=device)
    degrees = torch.zeros(3, device=device)
    ndmove.index_add(degrees, edges[0], 0, edges[1])
    assert degrees.tolist() == [2, 0, 1]
    with pytest.raises(TypeError, match="EdgeIndex"):
        ndmove.fill(edges, 0)


def test_torch_names_devices_and_dtypes(device):
    result = torch.from_dlpack(ndmove.to_device([1, 2], torch.bfloat16, device=device))
    assert (result.device.type, result.dtype, result.tolist()) == (
        device.type,
        torch.bfloat16,
        [1, 2],
    )


LOADER = """
import torch
{early}
class Data(torch.utils.data.Dataset):
    def __len__(self):
        return 2
    def __getitem__(self, number):
        import ndmove
        ndmove.set_threads(2)
        result = torch.empty(1024, 1024)
        ndmove.copy(result, torch.full((1024, 1024), number).T)
        return result.mean()
torch.set_num_threads(2)
torch.ones(4096, 4096).sum()
loader = torch.utils.data.DataLoader(
    Data(), num_workers=1, timeout=30, multiprocessing_context="fork"
)
print([int(batch) for batch in loader])
"""


@pytest.mark.parametrize("early", ["", "import ndmove"])
def test_a_data_loaders_worker_does_not_hang(early):
    command = [sys.executable, "-c", LOADER.format(early=early)]
    assert subprocess.check_output(command, text=True, timeout=120) == "[0, 1]\n"


def test_integers_of_a_few_bits_are_refused():
    with pytest.raises(TypeError, match="uint4"):
        ndmove.to_host(torch.empty(4, dtype=torch.uint4))


DAEMONS = """
import threading, time, ndmove, torch
def work(dst, src):
    while True:
        ndmove.copy_batch([*dst], [*src])
for _ in range(3):
    tensors = [torch.ones(20, 4, dtype=torch.complex64).unbind() for _ in range(2)]
    threading.Thread(target=work, args=tensors, daemon=True).start()
time.sleep(0.3)
"""


def test_the_interpreter_exits_while_daemon_threads_take_tensors():
    for _ in range(3):
        assert subprocess.run([sys.executable, "-c", DAEMONS], timeout=60).returncode == 0


THREADS = """
import concurrent.futures, ndmove, torch
torch.set_num_threads(1)
assert concurrent.futures.ThreadPoolExecutor().submit(ndmove.get_threads).result() == 1
assert ndmove.get_threads() == 1
"""


def test_torch_set_num_threads_holds_for_every_thread():
    subprocess.run([sys.executable, "-c", THREADS], check=True)


def test_pytorchs_order_of_arguments_is_answered_with_ours():
    table, index = torch.zeros(3), torch.tensor([1])
    for function, arguments in [
        (ndmove.index_add, (table, 0, index, torch.ones(1))),
        (ndmove.scatter_reduce, (table, 0, index, torch.ones(1), "sum")),
        (ndmove.gather, (table, 0, index)),
    ]:
        with pytest.raises(TypeError, match=rf"{function.__name__}\(dst, src, axis, index"):
            function(*arguments)
    ndmove.index_add(table, 2, torch.tensor(0), index)
    assert table.tolist() == [0, 2, 0]


def test_pinned_results_are_on_the_host_with_or_without_a_gpu():
    copied = torch.from_dlpack(ndmove.to_host(torch.arange(6).view(2, 3).t(), "bf16", pinned=True))
    assert copied.tolist() == [[0, 3], [1, 4], [2, 5]]
    assert ndmove.empty((2, 0), "i8", pinned=True).device == "cpu"

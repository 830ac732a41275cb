"""PyTorch's own samples of each operation give PyTorch's results and errors under enable()."""

import warnings

import pytest
from torch_support import on_each_device, torch

import ndmove.torch as nt

pytest.importorskip("expecttest")  # which PyTorch's samples import
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_map

NAMES = [
    *("index_add", "index_reduce", "index_copy", "scatter", "scatter_add", "scatter_reduce"),
    *("index_put", "nn.functional.embedding", "index_select", "gather", "__getitem__"),
    *("take_along_dim", "clone", "contiguous"),
]
OPERATIONS = [op for op in op_db if op.name in NAMES]
each_operation = pytest.mark.parametrize("op", OPERATIONS, ids=lambda op: op.full_name)

# PyTorch rounds these after every update, and ndmove once. So they are worked out in f32.
HALVES = (torch.float16, torch.bfloat16)


def outcome(op, sample, form, convert):
    """The result, and the gradients of its inputs, on copies of those."""
    leaves = []

    def copy(value):
        if not isinstance(value, torch.Tensor):
            return value
        copied = convert(value.detach().clone())
        if value.requires_grad and form != "out":
            leaves.append(copied.requires_grad_())
            return copied.clone()
        return copied

    first, rest, options = tree_map(copy, (sample.input, sample.args, sample.kwargs))
    function = op.inplace_variant if form == "in place" else op.op
    if form == "out":
        options["out"] = first.new_empty(0)
    result = function(first, *rest, **options)
    if not leaves:
        return [result]
    weights = (torch.arange(result.numel(), device=result.device) % 5 - 2).view(result.shape)
    gradients = torch.autograd.grad(result, leaves, weights.to(result.dtype), allow_unused=True)
    return [result, *(each.to_dense() for each in gradients if each is not None)]


def expected_outcome(op, sample, form, dtype):
    want = outcome(op, sample, form, lambda each: each)
    if dtype not in HALVES or op.name == "nn.functional.embedding":
        return want
    wide = outcome(op, sample, form, lambda each: each.float() if each.dtype == dtype else each)
    return [each.copy_(exact) for each, exact in zip(map(torch.detach, want), wide, strict=True)]


@on_each_device
@each_operation
def test_samples_give_pytorchs_results_and_gradients(op, device):
    forms = ["functional", *["in place"] * bool(op.inplace_variant), *["out"] * op.supports_out]
    nt.report(reset=True)
    for dtype in sorted(op.supported_dtypes(device), key=str):
        if dtype == torch.complex32:
            continue  # ndmove lacks it, and PyTorch can do little else with it
        torch.manual_seed(0)
        has_gradient = dtype in op.supported_backward_dtypes(device) and dtype not in HALVES
        samples = list(op.sample_inputs(device, dtype, requires_grad=has_gradient))
        samples += [each.noncontiguous() for each in samples[::3]]
        cases = [(sample, form) for sample in samples for form in forms]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # of what is in beta, or deprecated
            wanted = [expected_outcome(op, *case, dtype) for case in cases]
            with nt.enable(copies=True):
                got = [outcome(op, *case, lambda each: each) for case in cases]
        for case, mine, theirs in zip(cases, got, wanted, strict=True):
            note = f"{case[1]} {case[0].summary()}: "
            torch.testing.assert_close(mine, theirs, equal_nan=True, msg=note.__add__)
            assert mine[0].stride() == theirs[0].stride(), note
    done = nt.report()
    assert done.taken or (device == "cpu" and op.name in ("clone", "contiguous"))
    # Exact results need no order.
    assert all(reason.startswith("dtype") for _, reason in done.fell_back), done


@on_each_device
@pytest.mark.parametrize(
    "op", [op for op in OPERATIONS if op.error_inputs_func], ids=lambda op: op.full_name
)
def test_bad_samples_give_pytorchs_errors(op, device):
    for bad in op.error_inputs(device):
        sample = bad.sample_input
        with nt.enable(), pytest.raises(bad.error_type) as caught:
            op(sample.input, *sample.args, **sample.kwargs)
        assert caught.type is nt.BadIndexError or caught.match(bad.error_regex)

"""Times whole training steps in PyTorch, with and without ndmove, and checks that they repeat.

    python bench/programs.py [--device cuda] [--graphs large small] [--llama] [--repeat 50]

It needs torch_geometric, and for the Llama, transformers.
"""

import argparse
import contextlib
import random
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch_geometric.nn

import ndmove.torch
import ndmove.torch.pyg

Step = Callable[[], object]
Program = tuple[torch.nn.Module, Step]

GRAPHS = {"large": (170_000, 1_200_000, 128), "small": (2_708, 10_556, 64)}
LAYERS: dict[str, Callable[[Any, int], torch.nn.Module]] = {
    "GCN": lambda nn, width: nn.GCNConv(width, width, cached=True),
    "SAGE mean": lambda nn, width: nn.SAGEConv(width, width, aggr="mean"),
    "SAGE max": lambda nn, width: nn.SAGEConv(width, width, aggr="max"),
    "GAT": lambda nn, width: nn.GATConv(width, width // 4, heads=4),
}
MODES = ("default", "deterministic", "enable", "aggregate")
CLASSES = 16


@contextlib.contextmanager
def in_mode(mode: str) -> Iterator[None]:
    torch.use_deterministic_algorithms(mode == "deterministic", warn_only=True)
    is_on = mode not in ("default", "deterministic")
    with ndmove.torch.enable(copies=mode == "copies") if is_on else ndmove.torch.disable():
        yield
    torch.use_deterministic_algorithms(False)


def training(model: torch.nn.Module, loss: Callable[[], Any]) -> Program:
    optimizer = torch.optim.Adam(model.parameters())

    def step() -> None:
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()

    return model, step


def gnn(layer: str, graph: tuple[int, int, int], mode: str, device: str) -> Program:
    torch.manual_seed(0)
    nodes, edges, width = graph
    ends = torch.randint(nodes, (edges,)), (nodes * torch.rand(edges).double() ** 2).long()
    edge_index, x = torch.stack(ends).to(device), torch.randn(nodes, width).to(device)
    labels = torch.randint(CLASSES, (nodes,)).to(device)
    nn = ndmove.torch.pyg if mode == "aggregate" else torch_geometric.nn
    first, second = LAYERS[layer](nn, width), LAYERS[layer](nn, width)
    model = torch.nn.ModuleList([first, second, torch.nn.Linear(width, CLASSES)]).to(device)

    def loss() -> torch.Tensor:
        hidden = second(first(x, edge_index).relu(), edge_index).relu()
        return torch.nn.functional.cross_entropy(model[2](hidden), labels)

    return training(model, loss)


def llama(device: str) -> Program:
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.manual_seed(0)
    config = LlamaConfig(
        hidden_size=512, intermediate_size=1376, num_hidden_layers=4, num_attention_heads=8
    )
    with torch.device(device):
        model = LlamaForCausalLM(config).bfloat16()
        tokens = (config.vocab_size * torch.rand(8, 512) ** 4).long()
    return training(model, lambda: model(tokens, labels=tokens).loss)


def time_steps(steps: dict[str, Step], rounds: int, count: int) -> dict[str, float]:
    """The median in ms. The modes take turns, so that a change in the machine meets them all."""
    times: dict[str, list[float]] = {mode: [] for mode in steps}
    for turn in range(rounds):
        for mode, step in random.Random(turn).sample(list(steps.items()), len(steps)):
            with in_mode(mode):
                step()
                synchronize()
                start = time.perf_counter()
                for _ in range(count):
                    step()
                synchronize()
            times[mode].append((time.perf_counter() - start) * 1000 / count)
    return {mode: statistics.median(each) for mode, each in times.items()}


def synchronize() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()


def peak_bytes(layer: str, graph: tuple[int, int, int], mode: str) -> int:
    """With the program's own data."""
    before = torch.cuda.memory_allocated()
    step = gnn(layer, graph, mode, "cuda")[1]
    with in_mode(mode):
        step()
        torch.cuda.reset_peak_memory_stats()
        step()
    return int(torch.cuda.max_memory_allocated() - before)


def repeats(layer: str, graph: tuple[int, int, int], mode: str, device: str, steps: int) -> bool:
    """Whether two runs of so many steps end with the same bits in every weight."""
    ends = []
    for _ in range(2):
        model, step = gnn(layer, graph, mode, device)
        with in_mode(mode):
            for _ in range(steps):
                step()
        ends.append(torch.nn.utils.parameters_to_vector(model.parameters()).view(torch.int32))
    return torch.equal(*ends)


def print_table(title: str, rows: dict[str, dict[str, float]]) -> None:
    modes = list(next(iter(rows.values())))
    print(f"\n| {title} | {' | '.join(modes)} |\n|---|{'---|' * len(modes)}")
    for name, row in rows.items():
        print(f"| {name} | {' | '.join(f'{row[mode]:.2f}' for mode in modes)} |")
    means = [
        statistics.geometric_mean(row[mode] / row["default"] for row in rows.values())
        for mode in modes
    ]
    print(f"| over default | {' | '.join(f'{mean:.3f}' for mean in means)} |")


def compare_on(name: str, device: str, repeat: int) -> None:
    graph, times = GRAPHS[name], {}
    for layer in LAYERS:
        steps = {mode: gnn(layer, graph, mode, device)[1] for mode in MODES}
        times[layer] = time_steps(steps, *((7, 3) if name == "large" else (21, 4)))
    print_table(f"{name} graph, ms", times)
    if device == "cuda" and name == "large":
        peaks = {k: {mode: peak_bytes(k, graph, mode) / 2**30 for mode in MODES} for k in LAYERS}
        print_table(f"{name} graph, peak GiB", peaks)
    for mode in ("default", "enable", "aggregate") if repeat else ():
        same = [layer for layer in LAYERS if repeats(layer, graph, mode, device, repeat)]
        print(f"{mode}: the same bits after {repeat} steps in {', '.join(same) or 'none'}")


def compare_transposes() -> None:
    times = {}
    for side in 64, 8192:
        step = torch.zeros(side, side, dtype=torch.bfloat16, device="cuda").t().contiguous
        medians = time_steps(dict.fromkeys(("default", "copies"), step), 7, 50)
        times[f"bf16 ({side}, {side})"] = {mode: 1000 * ms for mode, ms in medians.items()}
    print_table("transposes, us", times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
    parser.add_argument("--graphs", nargs="*", default=list(GRAPHS), choices=list(GRAPHS))
    parser.add_argument("--llama", action="store_true", help="also time a small Llama")
    parser.add_argument("--repeat", type=int, default=0, help="train twice for so many steps")
    options = parser.parse_args()
    if options.device == "cuda":
        print(torch.cuda.get_device_name())
    for name in options.graphs:
        compare_on(name, options.device, options.repeat)
    if options.device == "cuda":
        compare_transposes()
    if options.llama:
        steps = dict.fromkeys(("default", "enable", "copies"), llama(options.device)[1])
        print_table("ms", {"Llama": time_steps(steps, 101, 2)})
    print(f"\n{ndmove.torch.report()}")


if __name__ == "__main__":
    main()

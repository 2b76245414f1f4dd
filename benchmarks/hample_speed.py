"""The paper's network against the plain module-per-expert oracle, at batch 64, on random inputs.

python benchmarks/hample_speed.py [cpu|cuda]
"""

import sys
import time
from pathlib import Path

import numpy as np
import torch

from bindkit.celltype.network import Network, Sizes
from bindkit.celltype.settings import choose_settings

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from hample_oracle import Oracle, random_inputs

BATCH, STEPS, ROUNDS = 64, 5, 7


def sites_per_second(network, inputs, optimiser) -> float:
    network.train(optimiser is not None)
    start = time.perf_counter()
    for _ in range(STEPS):
        with torch.set_grad_enabled(network.training):
            loss = torch.nn.functional.softplus(network(inputs)).mean()
        if optimiser:
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
    loss.item()  # Waits for a GPU.
    return BATCH * STEPS / (time.perf_counter() - start)


if __name__ == "__main__":
    device = torch.device(sys.argv[1] if len(sys.argv) > 1 else "cpu")
    settings, sizes = choose_settings("paper"), Sizes(cells=5, marks=8, kernel=15)
    fast, inputs = Network(settings, sizes), random_inputs(settings, sizes, BATCH).to(device)
    networks = [Oracle(fast).to(device), fast.to(device)]
    optimisers = [torch.optim.Adam(network.parameters(), fused=True) for network in networks]
    for job, own in {"train": optimisers, "predict": [None, None]}.items():
        rates = [
            [sites_per_second(network, inputs, step) for network, step in zip(networks, own, strict=True)]
            for _ in range(ROUNDS)
        ]
        oracle, ours = np.median(rates, axis=0)
        print(f"{job}: oracle {oracle:,.0f} sites/s, bindkit {ours:,.0f}: {ours / oracle:.1f} times")

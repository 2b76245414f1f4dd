import pytest
import torch
from hample_oracle import Oracle, random_inputs

from bindkit.celltype.attention import channel_kernel
from bindkit.celltype.network import Network, Sizes
from bindkit.celltype.settings import choose_settings

SIZES = Sizes(cells=3, marks=2, kernel=6)
VARIANTS = [
    *({"attention": kind} for kind in ("adaptive", "se", "eca", "cbam", "ham", "none")),
    *({"sharing": kind} for kind in ("hard", "asymmetric", "mmoe")),
    *({"inputs": kinds} for kinds in ("kmer", "marks", "shape,marks")),
    {"kmer_order": 1, "shapes": "Roll"},
]


@pytest.fixture
def doubles():
    torch.manual_seed(0)
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


@pytest.mark.usefixtures("doubles")
@pytest.mark.parametrize("changes", VARIANTS, ids=str)
def test_outputs_and_gradients_match_the_oracle(changes):
    settings = choose_settings("paper", **changes)
    fast = Network(settings, SIZES).eval()
    oracle, inputs = Oracle(fast).eval(), random_inputs(settings, SIZES, 19)
    targets = torch.randn(1, 19, 3, 1)
    ours, theirs = fast(inputs), oracle(inputs)
    torch.testing.assert_close(ours, theirs)
    with torch.no_grad():
        torch.testing.assert_close(fast(inputs), theirs)
    for logits in (ours, theirs):
        (logits * targets).sum().backward()
    for mine, source, view in oracle.pairs:
        torch.testing.assert_close(view(source.grad), torch.zeros_like(mine) if mine.grad is None else mine.grad)
    assert fast.experts[fast.kinds[0]].shared.grad.abs().max() > 1e-6


@pytest.mark.usefixtures("doubles")
def test_the_head_for_new_cells_is_the_same_for_any_cell():
    settings = choose_settings("paper", new_cells=True)
    network, inputs = Network(settings, SIZES).eval(), random_inputs(settings, SIZES, 5)
    inputs.marks[:, 2] = inputs.marks[:, 0]
    together = network(inputs, [network.cells, network.any_cell])
    torch.testing.assert_close(together[1], network(inputs, [network.any_cell])[0])
    torch.testing.assert_close(together[1, :, 0], together[1, :, 2])
    assert not torch.allclose(together[0, :, 0], together[0, :, 2])


def test_equation_7():
    assert [channel_kernel(channels) for channels in (16, 64, 256, 512)] == [3, 3, 5, 5]

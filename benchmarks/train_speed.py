"""Training at the paper's scale, beside fastText on the same tokens. The probes are simulated.

python benchmarks/train_speed.py [default] [paper] [fasttext]
"""

import sys
import time

import numpy as np
import pandas as pd
from common import BINDKIT, SCRATCH, macro_f1, read_tsv, simulated_probes, timed

from bindkit import BindSpace
from bindkit.dna.sequences import Sequences
from bindkit.space.vocabulary import K, kmer_indices, kmer_tokens, vocabulary

TRAIN, TEST = simulated_probes(1_000_000, 0), simulated_probes(100_000, 1)
FASTTEXT = """
import fasttext, sys
fasttext.train_supervised(sys.argv[1], dim=300, epoch=5, lr=1.0, thread=2, verbose=0).save_model(sys.argv[2])
"""


def token_lines(table: pd.DataFrame) -> list[bytes]:
    words = np.array([word + " " for word in vocabulary()], "S9")
    kmers = kmer_indices(Sequences.from_strings(table["sequence"])).reshape(len(table), -1)[:, : 1 - K]
    return [row.tobytes() for row in words[kmer_tokens()[kmers]]]


def run_bindkit(name: str, *options: object) -> None:
    model, test = SCRATCH / f"simulated-{name}.safetensors", read_tsv(TEST)
    cost = timed(*BINDKIT, "train", TRAIN, "-o", model, "--dimension", 300, *options)
    space = BindSpace.load(model)
    epochs = len(space.provenance["history"])
    print(f"{name}: {cost}, F1 {macro_f1(test['tf'], space.predict(TEST)['tf']):.4f}, {epochs} epochs", end="")
    print(f"; {epochs * 1e6 / cost.seconds:,.0f} probes/s over the whole process")


def run_fasttext() -> None:
    import fasttext

    train, test, text, start = read_tsv(TRAIN), read_tsv(TEST), SCRATCH / "fasttext.txt", time.perf_counter()
    with text.open("wb") as stream:
        for first in range(0, len(train), 50_000):
            part = train[first : first + 50_000]
            lines = zip(part["tf"], token_lines(part), strict=True)
            stream.writelines(b"__label__%s %s\n" % (tf.encode(), tokens) for tf, tokens in lines)
    writing = time.perf_counter() - start
    cost = timed(sys.executable, "-c", FASTTEXT, text, SCRATCH / "fasttext.bin")
    text.unlink()
    labels, _ = fasttext.load_model(str(SCRATCH / "fasttext.bin")).predict(
        [line.decode() for line in token_lines(test)]
    )
    f1 = macro_f1(test["tf"], pd.Series([own[0].removeprefix("__label__") for own in labels]))
    print(f"fastText, 5 epochs: {cost}, F1 {f1:.4f}; writing its tokens took another {writing:.0f} s")


if __name__ == "__main__":
    wanted = sys.argv[1:] or ["default", "paper", "fasttext"]
    if "default" in wanted:
        run_bindkit("default")
    if "paper" in wanted:
        run_bindkit("paper", "--recipe", "paper")
    if "fasttext" in wanted:
        run_fasttext()

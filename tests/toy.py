"""Small simulated inputs that several test files share."""

import io
import struct

import numpy as np
import pandas as pd
from make_example import SITES

QUICK = {"dimension": 12, "null_windows": 400_000, "epochs": 3}
USF = SITES["USF1"]


def dna(length, seed=0, gc=0.5):
    chances = [(1 - gc) / 2, gc / 2, gc / 2, (1 - gc) / 2]
    return np.random.default_rng(seed).choice(np.frombuffer(b"ACGT", np.uint8), length, p=chances).tobytes().decode()


def revcomp(sequence):
    return sequence[::-1].translate(str.maketrans("ACGT", "TGCA"))


def planted(site, at=40, length=100, seed=0):
    flank = dna(length - len(site), seed)
    return flank[:at] + site + flank[at:]


def write(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def table(text):
    return pd.read_csv(io.StringIO(text), sep="\t", keep_default_na=False, na_values=["NA"])


def two_bit(name, sequence):
    """One record of ACGT, as UCSC's 2bit."""
    codes = np.array(["TCAG".index(base) for base in sequence + "T" * (-len(sequence) % 4)]).reshape(-1, 4)
    index = struct.pack("<4IB", 0x1A412743, 0, 1, 0, len(name)) + name.encode()
    packed = (codes @ [64, 16, 4, 1]).astype(np.uint8).tobytes()
    return index + struct.pack("<5I", len(index) + 4, len(sequence), 0, 0, 0) + packed

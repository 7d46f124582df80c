"""Trains the weights that ship in engine/weights, from a seed.

Usage: python scripts/pretrain.py DATA

DATA holds benchmark folders in the layout of docs/benchmarks.md. Run it again to resume.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from engine.files.text import opened
from engine.resources import WEIGHTS

SOURCES = ("fb15k-237", "wn18rr", "codex-m")
HELD_OUT = ("*/*/test.tsv.gz", "*/*/filter.tsv.gz", "transductive/*/valid.tsv.gz")
STEPS = 16_000


def triples(path: Path) -> list[str]:
    with opened(path) as file:
        return ["\t".join(line.rstrip("\n").split("\t")[-3:]) for line in file]


def write_corpus(data: Path, corpus: Path) -> list[Path]:
    """The training graphs, less every triple that any benchmark holds out."""
    held_out = {t for pattern in HELD_OUT for path in data.glob(pattern) for t in triples(path)}
    for source in SOURCES:
        kept = [
            t for t in triples(data / "transductive" / source / "train.tsv.gz") if t not in held_out
        ]
        (corpus / source).mkdir()
        (corpus / source / "train.tsv").write_text("\n".join(kept), encoding="utf-8")
    return [corpus / source for source in SOURCES]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    with tempfile.TemporaryDirectory() as corpus:
        folders = write_corpus(parser.parse_args().data, Path(corpus))
        command = ["train", "structure", "--from-scratch", "--seed=0", f"--steps={STEPS}"]
        command += [f"--dataset={folder}" for folder in folders]
        command += [f"--output={WEIGHTS / 'structure.safetensors'}"]
        subprocess.run([sys.executable, "-m", "engine", *command], check=True)


if __name__ == "__main__":
    main()

"""Trains the weights that ship in engine/weights, from a seed.

Usage: python -m scripts.pretrain DATA MODEL

DATA holds benchmark folders in the layout of docs/benchmarks.md. Run it again to resume.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from engine.files.text import opened
from engine.home import downloads
from engine.resources import WEIGHTS

SOURCES = {"fb15k-237": "freebase", "wn18rr": "wordnet", "codex-m": "wikidata"}  # and their text
HELD_OUT = ("*/*/test.tsv.gz", "*/*/filter.tsv.gz", "transductive/*/valid.tsv.gz")
STRUCTURE_STEPS, KRLM_WARM_UP_STEPS, KRLM_STEPS = 16_000, 2000, 1200


def triples(path: Path) -> list[str]:
    with opened(path) as file:
        return ["\t".join(line.rstrip("\n").split("\t")[-3:]) for line in file]


def write_corpus(data: Path, corpus: Path) -> list[Path]:
    """The training graphs, less every triple that any benchmark holds out."""
    held_out = {t for pattern in HELD_OUT for path in data.glob(pattern) for t in triples(path)}
    for source, text in SOURCES.items():
        kept = [
            t for t in triples(data / "transductive" / source / "train.tsv.gz") if t not in held_out
        ]
        shutil.copytree(data / "text" / text, corpus / source, copy_function=shutil.copyfile)
        (corpus / source).chmod(0o700)
        (corpus / source / "train.tsv").write_text("\n".join(kept), encoding="utf-8")
    return [corpus / source for source in SOURCES]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("model", choices=["structure", "krlm"])
    arguments = parser.parse_args()
    shipped = WEIGHTS / f"{arguments.model}.safetensors"
    with tempfile.TemporaryDirectory() as corpus:
        folders = write_corpus(arguments.data, Path(corpus))

        def train(output: Path, steps: int, *options: str) -> None:
            command = [
                "train",
                arguments.model,
                "--seed=0",
                f"--steps={steps}",
                f"--output={output}",
            ]
            command += [f"--dataset={folder}" for folder in folders]
            subprocess.run([sys.executable, "-m", "engine", *command, *options], check=True)

        if arguments.model == "structure":
            train(shipped, STRUCTURE_STEPS, "--from-scratch")
            return
        # Most of what there is to learn needs no transformer, and comes five times faster without.
        warm = downloads() / "krlm-warm-up.safetensors"
        warm.parent.mkdir(parents=True, exist_ok=True)
        if not warm.exists():
            train(warm, KRLM_WARM_UP_STEPS, "--start=structure", "--ablation=no-transformer")
        train(shipped, KRLM_STEPS, f"--start={warm}", "--precision=bf16")
        warm.unlink()


if __name__ == "__main__":
    main()

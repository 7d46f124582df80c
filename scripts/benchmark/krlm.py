"""KRLM: what text adds, table 2's ablations, fine-tuning, and speed against the paper's form."""

import json
from statistics import mean

from engine import Engine, ModelChoice, Training
from engine.models.krlm.config import ABLATIONS
from scripts.benchmark.bench import Bench, command, measured, report
from scripts.benchmark.ranking import FAMILIES

SAMPLE = 300  # triples a set
ABLATION_STEPS, FINE_TUNING_STEPS = 30, 60
KRLM = ModelChoice("krlm")


def zero_shot(bench: Bench) -> None:
    names_only = ModelChoice("krlm", descriptions=False)
    choices = {"structure": ModelChoice("structure"), "krlm": KRLM, "krlm, names only": names_only}
    for label, choice in (choices | {path: ModelChoice(path) for path in bench.controls}).items():
        compare(bench, label, choice)


def compare(bench: Bench, label: str, choice: ModelChoice) -> None:
    everything = [name for names in FAMILIES.values() for name in names]
    mrr = {
        name: Engine().evaluate(bench.folder(name), sample=SAMPLE, model=choice).mrr
        for name in everything
    }
    groups = FAMILIES | {"NELL": [name for name in everything if name.startswith("n")]}
    report(
        label,
        **{group: mean(mrr[name] for name in names) for group, names in groups.items()},
        **mrr,
    )


def ablations(bench: Bench) -> None:
    """Each variant starts from the shipped encoder alone, and trains on fb-v1's own train graph."""
    for ablation in [(), *((name,) for name in ABLATIONS)]:
        options = {"steps": ABLATION_STEPS, "start": "structure", "ablations": ablation}
        _train_and_report(bench, "fb-v1", " ".join(["fb-v1", *ablation]), options)


def fine_tuning(bench: Bench) -> None:
    sets = ("fb-v1", "wn-v1", "nl-0", "nl-100")
    hits = [
        _train_and_report(bench, name, f"{name} fine-tuned", {"steps": FINE_TUNING_STEPS})
        for name in sets
    ]
    report("fine-tuned", hits_at_10=mean(hits))


def speed(bench: Bench) -> None:
    """The paper's form is untrained here, which costs the same: only its time is of interest."""
    folder, paper = bench.folder("fb15k-237"), bench.scratch / "paper.safetensors"
    words = "evaluate", f"--dataset={folder}", "--model=krlm", "--sample=500", "--json"
    ours, gigabytes = json.loads(command(*words)), measured(*words)["gigabytes"]
    backbone = "HuggingFaceTB/SmolLM2-135M-Instruct"
    Engine().train(
        Training(
            steps=1,
            datasets=[bench.folder("nell-v1")],
            from_scratch=True,
            preset="paper",
            backbone=backbone,
            output=paper,
        ),
        model=KRLM,
    )
    theirs = Engine().evaluate(folder, sample=20, model=ModelChoice(str(paper), exact=True))
    rates = ours["queries"] / ours["seconds"], theirs.queries / theirs.seconds
    report(
        "krlm speed",
        a_second=rates[0],
        paper_form=rates[1],
        ratio=rates[0] / rates[1],
        gigabytes=gigabytes,
    )


def _train_and_report(bench: Bench, name: str, label: str, options: dict[str, object]) -> float:
    path = bench.scratch / "model.safetensors"
    trained = Engine().train(
        Training(datasets=[bench.folder(name)], output=path, **options), model=KRLM
    )
    result = Engine().evaluate(bench.folder(name), model=ModelChoice(str(path)))
    report(label, mrr=result.mrr, hits_at_10=result.hits_at_10, training_seconds=trained.seconds)
    return result.hits_at_10

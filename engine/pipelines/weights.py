"""Trained models as files: safetensors, with their shape and origin in the header."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from engine.errors import InputError
from engine.files.atomic import write_atomically
from engine.files.formats import check_format
from engine.models.encoder.config import EncoderConfig
from engine.models.encoder.model import Encoder

FORMAT = 1


def choose_device(name: str | None) -> torch.device:
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.zeros(1, device=name).add(1).device
    except (RuntimeError, AssertionError, ImportError):
        raise InputError(f"There is no device {name!r} here; try `--device cpu`.") from None


def save_encoder(encoder: Encoder, path: Path, origin: dict[str, Any]) -> None:
    header = {"format": FORMAT, "config": asdict(encoder.config), "origin": origin}
    # One entry, because several are written in no fixed order and equal models would differ.
    write_atomically(path, save(encoder.state_dict(), {"engine": json.dumps(header)}))


def load_encoder(path: Path, device: torch.device) -> Encoder:
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["engine"])
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, KeyError, OSError):
        raise InputError(f"{path} is not a model; name a file made by `engine train`.") from None
    check_format(header["format"], FORMAT, path)
    with torch.random.fork_rng(devices=[]):  # leaves the application's random numbers alone
        encoder = Encoder(EncoderConfig(**header["config"]))
    encoder.load_state_dict(weights)
    return encoder.to(device)

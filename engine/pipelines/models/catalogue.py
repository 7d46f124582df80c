"""Which models there are, and where their files lie."""

from pathlib import Path

from engine.errors import InputError
from engine.home import GraphHome
from engine.kernels.dense import fuse_norms, pack_weights
from engine.models.gcr.config import GcrConfig
from engine.models.gcr.model import PathModel
from engine.options import ModelChoice
from engine.pipelines.models.weights import Stored
from engine.resources import WEIGHTS
from engine.suggestions import unknown

_SHIPPED = ("auto", "structure", "krlm", "gcr")


def locate_model(name: str, home: GraphHome | None) -> Path:
    """A model trained for this graph, else a shipped one, else a file."""
    trained = home.models() if home else {}
    if name in trained:
        return trained[name]
    if name in _SHIPPED:
        return WEIGHTS / f"{name}.safetensors"
    if name == "engram":
        raise InputError(
            "ENGRAM learns each graph's own nodes; first run `engine train engram`, "
            "with the same `--graph` or `--dataset`."
        )
    if Path(name).is_file():
        return Path(name)
    if Path(name).suffix == ".safetensors":
        raise InputError(f"There is no model file {name}; check the path.")
    raise unknown("model", name, sorted({*_SHIPPED, *trained}))


def model_names(home: GraphHome) -> list[str]:
    return sorted({*_SHIPPED, "engram", *home.models()})


def locate_path_model(name: str, home: GraphHome) -> Path:
    return locate_model("gcr" if name == "auto" else name, home)


def load_path_model(choice: ModelChoice, path: Path) -> PathModel:
    stored = Stored.read(path)
    if not isinstance(stored.config, GcrConfig):
        raise InputError(f"{choice.name!r} does not answer questions; use `--model gcr`.")
    model = stored.network(choice)
    assert isinstance(model, PathModel)
    model.merge()
    pack_weights(model.language.get_decoder())
    fuse_norms(model.language)
    return model

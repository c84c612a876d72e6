"""Model names. They map to import paths, so that a model's libraries load only when it is used."""

import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

from coldlink.exceptions import ColdlinkError
from coldlink.models.base import Model, ModelSpecifier
from coldlink.utils.distributed import CUSTOM_MODULE_PREFIX
from coldlink.utils.extras import import_extra
from coldlink.utils.threads import limit_openmp_spin_count

MODELS = frozendict(
    {
        "evidence": "coldlink.models.evidence.model:Evidence",
        "filt": "coldlink.models.filt.model:Filt",
        "complex": "coldlink.models.baselines.embeddings:ComplEx",
        "bique": "coldlink.models.baselines.embeddings:BiQUE",
        "tntcomplex": "coldlink.models.baselines.embeddings:TNTComplEx",
        "telm": "coldlink.models.baselines.embeddings:TeLM",
        "tero": "coldlink.models.baselines.embeddings:TeRo",
        "complex-fair": "coldlink.models.baselines.embeddings:FineTunedComplEx",
        "bique-fair": "coldlink.models.baselines.embeddings:FineTunedBiQUE",
        "tntcomplex-fair": "coldlink.models.baselines.embeddings:FineTunedTNTComplEx",
        "telm-fair": "coldlink.models.baselines.embeddings:FineTunedTeLM",
        "tero-fair": "coldlink.models.baselines.embeddings:FineTunedTeRo",
        "mean": "coldlink.models.baselines.aggregators:Mean",
        "lan": "coldlink.models.baselines.lan:Lan",
        "gen": "coldlink.models.baselines.gen:Gen",
        "popularity": "coldlink.models.baselines.popularity:Popularity",
        "recurrency": "coldlink.models.baselines.recurrency:Recurrency",
        "trending": "coldlink.models.baselines.trending:Trending",
        "edgebank": "coldlink.models.baselines.edgebank:EdgeBank",
        "item-knn": "coldlink.models.baselines.item_knn:ItemKnn",
        "als": "coldlink.models.baselines.als:Als",
    }
)


def get_model_class(model: ModelSpecifier) -> type[Model[Any]]:
    """Return the class that is registered as `model`, or `model` itself if it is a `Model` subclass."""
    if isinstance(model, type) and issubclass(model, Model):
        return model
    if model not in MODELS:
        raise ColdlinkError(f"There is no model {model!r}; there are {', '.join(MODELS)}.")
    module_name, class_name = MODELS[model].split(":")
    with limit_openmp_spin_count():
        return getattr(import_extra(module_name, "neural", f"The model {model!r}"), class_name)


def resolve_model_class(model: ModelSpecifier) -> type[Model[Any]]:
    """As `get_model_class`, but "file.py:Class" executes that file. Never pass a name from a model file."""
    file_name, _, class_name = model.rpartition(":") if isinstance(model, str) else ("", "", "")
    if not file_name.endswith(".py"):
        return get_model_class(model)
    path = Path(file_name).expanduser().resolve()
    spec = spec_from_file_location(CUSTOM_MODULE_PREFIX + path.stem, path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise ColdlinkError(f"There is no file {file_name}.")
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    model_class = getattr(module, class_name, None)
    if not (isinstance(model_class, type) and issubclass(model_class, Model)):
        raise ColdlinkError(f"{file_name} has no subclass of coldlink.Model named {class_name!r}.")
    return model_class


def get_model_name(model_class: type[Model[Any]]) -> str:
    """Return the registered name of `model_class`, or its class name if it is not registered."""
    import_path = f"{model_class.__module__}:{model_class.__name__}"
    return next((name for name, path in MODELS.items() if path == import_path), model_class.__name__)

"""Loading a model from its pinned files alone: no network, no code of its own, and no chatter."""

import json
import pickle
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from capsule.encoders.cache import checked_folder
from capsule.encoders.recipe import Recipe
from capsule.errors import CapsuleError, InputError
from capsule.terminal import say

# Settings by which a config makes timm or transformers reach for other files, kernels or an unguarded pickle.
REFUSED_SETTINGS = {
    "checkpoint_path",
    "gguf_file",
    "kernel_config",
    "pretrained_cfg_overlay",
    "pretrained_strict",
    "quantization_config",
    "tokenizer_name_or_path",
    "use_kernels",
    "weights_only",
}


@contextmanager
def loading(name: str, recipe: Recipe) -> Iterator[Path]:
    """Yield a folder of checked files. Whatever a library raises over them becomes a plain message."""
    from huggingface_hub import constants

    say(f"Loading {name}")
    was_offline, constants.HF_HUB_OFFLINE = constants.HF_HUB_OFFLINE, True
    try:
        with checked_folder(recipe) as folder, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for path in [*folder.rglob("*config*.json"), *folder.rglob("*.index.json")]:
                json.loads(path.read_bytes(), object_hook=_refuse_outside_references)
            yield folder
    except (CapsuleError, ModuleNotFoundError):
        raise
    except Exception as error:
        raise InputError(
            f"Cannot load the encoder {name}: {_reason(error)}\nCheck its entry in the manifest, or choose "
            "another."
        ) from error
    finally:
        constants.HF_HUB_OFFLINE = was_offline


def _reason(error: Exception) -> str:
    """The libraries' own words for these two advise turning the protection off."""
    if isinstance(error, pickle.UnpicklingError):
        return "its checkpoint is damaged, too old or holds more than tensors. Such a pickle is never run."
    if "trust_remote_code" in str(error):
        return "it needs code of its own, which is never run."
    return str(error)


def _refuse_outside_references(settings: dict[str, Any]) -> dict[str, Any]:
    for key, value in settings.items():
        # An attention "implementation" with a slash names a hub repository of compiled code.
        leaves_folder = ("_implementation" in key or key == "weight_map") and "/" in json.dumps(value)
        if leaves_folder or (key in REFUSED_SETTINGS and value is not None):
            raise ValueError(f"its config sets {key!r}, which could load code or files that are not pinned")
    return settings


def silence_transformers() -> None:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()


def load_transformer(folder: Path, *, needs_pooler: bool = False) -> Any:
    """transformers fills any missing weight with random numbers, and only warns. Here that is an error."""
    import torch
    import transformers

    silence_transformers()
    config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    model, report = transformers.AutoModel.from_pretrained(
        folder,
        config=config,
        dtype=torch.float32,
        trust_remote_code=False,
        weights_only=True,
        output_loading_info=True,
    )
    require_weights(report["missing_keys"], needs_pooler=needs_pooler)
    return model


def require_weights(missing: list[str], *, needs_pooler: bool = False) -> None:
    if missing := sorted(key for key in missing if needs_pooler or not key.startswith("pooler.")):
        raise ValueError(f"its files lack {len(missing)} of the weights that it needs, such as {missing[0]}")

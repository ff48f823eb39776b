"""From a manifest's table for an encoder that is not built in to a recipe that leaves nothing implicit."""

from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

from capsule.encoders import published_preprocessing
from capsule.encoders.fetch import is_url
from capsule.encoders.recipe import (
    CheckpointRecipe,
    CustomEncoder,
    ImagePooling,
    Preprocessing,
    Recipe,
    SentenceRecipe,
    TimmRecipe,
    TransformersRecipe,
    WordVectorRecipe,
)
from capsule.encoders.repository import WEIGHT_FILES, Repository, pin_file
from capsule.errors import CapsuleError, InputError

# What each family's authors use as the picture's vector. Any other needs `pooling` in its entry.
MODEL_TYPES_OF_POOLING: dict[ImagePooling, tuple[str, ...]] = {
    "cls": ("deit", "dinov2", "dinov2_with_registers", "vit", "vit_mae", "vit_msn"),
    "pooled": ("beit", "convnext", "convnextv2", "mobilenet_v2", "regnet", "resnet", "swin", "swinv2"),
    "projection": ("clip", "siglip"),
}
POOLING_OF_OLD_SWITCH = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
SETTINGS_AND_VOCABULARIES = (".json", ".txt", ".model", ".codes", ".jinja")


def _require_public(location: str) -> None:
    """The location goes into the record as it is written."""
    if is_url(location):
        url = urlsplit(location)
        if "@" in url.netloc or url.query not in ("", "download=true"):
            raise InputError(
                f"The address on {url.hostname} has a login or a query, which the record would show. "
                "Download the file into the study's folder, and give its name."
            )
    elif location.startswith("..") and {"home", "Users", Path.home().name} & {*PurePosixPath(location).parts}:
        raise InputError(
            f"{location!r} would put a user's name into the record. Link to it from the study's folder "
            "(ln -s), and give the link's name."
        )


def resolve_custom(entry: CustomEncoder, study_folder: Path) -> Recipe:
    _require_public(getattr(entry, entry.kind))
    if entry.word_vectors:
        return _word_vectors(entry, entry.word_vectors, study_folder)
    repository = Repository(getattr(entry, entry.kind), entry.revision, study_folder)
    build = {"timm": _timm, "transformers": _transformers, "sentence_transformers": _sentences}[entry.kind]
    try:
        return build(entry, repository)
    except CapsuleError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"The config of {repository.location} is not one of {entry.kind}: {error!r}. "
            "Check which library the model is for."
        ) from error


def _word_vectors(entry: CustomEncoder, source: str, study_folder: Path) -> Recipe:
    name = PurePosixPath(urlsplit(source).path if is_url(source) else source).name
    file = pin_file(name, source, study_folder, entry.sha256)
    return WordVectorRecipe.model_validate(
        {"loader": "word-vectors", "files": [file], "format": entry.format, "words": entry.words or "unicode"}
    )


def _require_weights(repository: Repository, subfolder: str = "") -> None:
    if not repository.pin_weights(subfolder):
        raise InputError(
            f"{repository.location} has no weights: none of {', '.join(WEIGHT_FILES)}. "
            "Name a model that has one of them."
        )


def _preprocessing(
    entry: CustomEncoder, location: str, published: Callable[[], Preprocessing]
) -> Preprocessing:
    try:
        return entry.preprocessing or published()
    except (KeyError, ValueError) as error:
        reason = f"its config leaves {error} open" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(
            f"Cannot tell how {location} wants its pictures: {reason}. Give `preprocessing` in its "
            "entry, with resize, size, crop, interpolation, mean and std."
        ) from error


def _timm(entry: CustomEncoder, repository: Repository) -> Recipe:
    config = repository.settings("config.json")
    if "architecture" not in config:
        raise InputError(f"{repository.location} is not a timm model. Try the key `transformers`.")
    preprocessing = _preprocessing(
        entry, repository.location, lambda: published_preprocessing.of_timm(config)
    )
    _require_weights(repository)
    return TimmRecipe(
        loader="timm", files=repository.files, preprocessing=preprocessing, pooling=entry.pooling or "pooled"
    )


def _transformers(entry: CustomEncoder, repository: Repository) -> Recipe:
    config = repository.settings("config.json")
    if not (model_type := config.get("model_type")):
        raise InputError(f"{repository.location} is not a transformers model. Try the key `timm`.")
    usual = (pooling for pooling, model_types in MODEL_TYPES_OF_POOLING.items() if model_type in model_types)
    if not (pooling := entry.pooling or next(usual, None)):
        raise InputError(
            f"{repository.location} is a {model_type} model, for which no pooling is assumed. For an image "
            'model, give pooling = "cls", "mean", "pooled" or "projection" in its entry.'
        )
    preprocessing = _preprocessing(
        entry,
        repository.location,
        lambda: published_preprocessing.of_transformers(
            repository.settings("preprocessor_config.json"), model_type
        ),
    )
    _require_weights(repository)
    if model_type != "vit_mae":
        return TransformersRecipe(
            loader="transformers", files=repository.files, preprocessing=preprocessing, pooling=pooling
        )
    weights = tuple(file for file in repository.files if not file.name.endswith(".json"))
    if len(weights) > 1:
        raise InputError(f"{repository.location} is an MAE saved in shards. Save it as one file.")
    return CheckpointRecipe(
        loader="timm-checkpoint",
        layout="transformers-mae",
        architecture="vit_base_patch16_224",
        arguments={
            "img_size": config["image_size"],
            "patch_size": config["patch_size"],
            "embed_dim": config["hidden_size"],
            "depth": config["num_hidden_layers"],
            "num_heads": config["num_attention_heads"],
            "mlp_ratio": config["intermediate_size"] / config["hidden_size"],
        },
        files=weights,
        preprocessing=preprocessing,
        pooling=pooling,
    )


def _sentences(entry: CustomEncoder, repository: Repository) -> Recipe:
    if "modules.json" not in repository.names:
        raise InputError(
            f"{repository.location} is not a sentence-transformers model: it has no modules.json. "
            "Save it with sentence-transformers, or choose another."
        )
    modules = repository.settings("modules.json")
    if [module["type"].rpartition(".")[2] for module in modules[:2]] != ["Transformer", "Pooling"]:
        raise InputError(
            f"{repository.location} does not start with a Transformer and a Pooling module. "
            "Choose a model that does."
        )
    folders = {PurePosixPath(module["path"]) for module in modules} | {PurePosixPath()}
    for path in map(PurePosixPath, sorted(repository.names)):
        # An adapter's config would send the library to another repository, and weights are pinned below.
        skipped = path.name.startswith((".", "adapter_", "data_config")) or path.name in WEIGHT_FILES
        if path.parent in folders and path.suffix in SETTINGS_AND_VOCABULARIES and not skipped:
            repository.pin(str(path))
    _require_weights(repository, modules[0]["path"])
    for module in modules[2:]:
        repository.pin_weights(module["path"])

    def settings(name: str, subfolder: str = "") -> dict[str, Any]:
        return next(map(repository.settings, repository.present([name], subfolder)), {})

    pooling = settings("config.json", modules[1]["path"])
    modes = pooling.get("pooling_mode") or [
        mode for key, mode in POOLING_OF_OLD_SWITCH.items() if pooling.get(key)
    ]
    modes = [modes] if isinstance(modes, str) else modes
    if len(modes) != 1:
        raise InputError(
            f"{repository.location} pools in {len(modes)} ways at once; only one is supported. "
            "Choose another model."
        )
    general = settings("config_sentence_transformers.json")
    prompt = general["prompts"][name] if (name := general.get("default_prompt_name")) else ""
    own, tokenizer, config = (
        settings(name, modules[0]["path"])
        for name in ("sentence_bert_config.json", "tokenizer_config.json", "config.json")
    )
    limits = [
        int(limit)
        for limit in (tokenizer.get("model_max_length"), config.get("max_position_embeddings"))
        if limit and limit > 0
    ]
    if entry.max_tokens and entry.max_tokens > (config.get("max_position_embeddings") or entry.max_tokens):
        raise InputError(
            f"{repository.location} reads at most {config['max_position_embeddings']} tokens. "
            "Lower max_tokens."
        )
    return SentenceRecipe(
        loader="sentence-transformers",
        files=repository.files,
        pooling=modes[0],
        max_tokens=entry.max_tokens or own.get("max_seq_length") or min(limits),
        prompt=prompt if entry.prompt is None else entry.prompt,
    )

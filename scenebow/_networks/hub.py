"""From a model's name to its files, through the Hugging Face hub's cache."""

from .families import vision_transformer
from .libraries import library

CONFIG = "config.json"
# The two layouts of a model's files, with the weights first.
TIMM_FILES = ("model.safetensors", CONFIG)
OPEN_CLIP_FILES = ("open_clip_model.safetensors", CONFIG, "open_clip_config.json")


def architecture_in(model: str) -> str | None:
    """The architecture that a timm name starts with. A repository's name gives none."""
    name = _split(model)[0]
    return None if "/" in name else name.partition(".")[0]


def download(model: str) -> tuple[str, ...]:
    """The paths of the model's files. If they are cached, no connection is made."""
    name, revision = _split(model)
    repository = name if "/" in name else _repository_of(name)
    hub = library("huggingface_hub")
    try:
        return _cached(repository, revision) or _fetched(repository, revision)
    except hub.errors.HFValidationError:
        raise ValueError(f"model={model!r} is neither a folder nor a model's name.") from None
    except Exception as error:  # the hub's HTTP client and its storage raise their own kinds
        if isinstance(error, OSError) and error.errno and not isinstance(error, ConnectionError):
            raise  # the cache's disk, which the message names
        if _is_absent(error):
            raise ValueError(
                f"model={model!r} is no folder, and the Hugging Face hub has no such model with "
                f"{CONFIG} and safetensors weights that you may read."
            ) from error
        raise ConnectionError(
            f"Cannot download model={model!r} from the Hugging Face hub: "
            f"{error.__cause__ or error}\nTry again, or pass a folder that holds its files."
        ) from error


def _split(model: str) -> tuple[str, str | None]:
    name, _, revision = model.removeprefix("hf-hub:").partition("@")
    return name, revision or None


def _repository_of(name: str) -> str:
    architecture, _, tag = name.partition(".")
    known = vision_transformer(architecture, {})
    if known and (tag or not known.is_clip):  # these must not need timm
        return f"timm/{architecture.replace('quickgelu_', '')}.{tag or 'lvd142m'}"
    try:
        listed = library("timm").models.get_pretrained_cfg(name)
    except RuntimeError:  # an unknown tag
        listed = None
    except ImportError as error:
        raise ImportError(
            f"model={name!r} is no folder, and not the whole name of a DINOv2 or CLIP vision "
            f"transformer. Is it another of timm's models? {error}"
        ) from error
    if listed is None or not listed.hf_hub_id:
        raise ValueError(
            f"model={name!r} is neither a folder nor a pretrained model that timm knows. "
            "timm.list_pretrained() lists those."
        )
    return listed.hf_hub_id


def _cached(repository: str, revision: str | None) -> tuple[str, ...] | None:
    find = library("huggingface_hub").try_to_load_from_cache
    for files in (TIMM_FILES, OPEN_CLIP_FILES):
        paths = tuple(find(repository, file, revision=revision) for file in files)
        if all(isinstance(path, str) for path in paths):
            return paths
    return None


def _fetched(repository: str, revision: str | None) -> tuple[str, ...]:
    hub = library("huggingface_hub")

    def fetch(*files: str) -> tuple[str, ...]:
        return tuple(hub.hf_hub_download(repository, file, revision=revision) for file in files)

    fetch(CONFIG)  # first, so that nothing large is fetched for what is no timm model
    try:
        return fetch(*TIMM_FILES)
    except hub.errors.EntryNotFoundError as error:
        if not _is_absent(error):  # the other weights must not stand in for a hub that is busy
            raise
        return fetch(*OPEN_CLIP_FILES)


def _is_absent(error: Exception) -> bool:
    """Whether the server answered that it has no such file for us. A mirror may say 403."""
    responses = (getattr(each, "response", None) for each in (error, error.__cause__))
    return any(getattr(each, "status_code", None) in (401, 403, 404) for each in responses)

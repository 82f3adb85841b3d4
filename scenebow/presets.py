"""Ready-made pipelines from pictures to labels."""

from typing import Any, NamedTuple

from ._loops.cues import N_CUES
from ._runtime.checks import check_choice, check_flag
from .color import ColorHistogramTransformer
from .fisher import FisherVectorEncoder
from .network import NetworkTransformer
from .pipeline import ScenePipeline
from .semi_supervised import SemiSupervisedSVM
from .sift import DenseSIFTExtractor
from .svm import OneVsAllSVM


class _Preset(NamedTuple):
    scales: tuple[float, ...]
    bin_sizes: tuple[int, ...]
    # Steps shrink with the picture, or coarse scales would give too few descriptors to count. The
    # finer ones are odd, so as not to lock onto JPEG's blocks.
    steps: tuple[int, ...]
    n_gaussians: int
    width: int  # of a point, with its coordinates and cues; a multiple of 8 wastes no vector lanes
    scale_groups: int = 1
    nuisance: int = 8
    network: dict[str, Any] | None = None  # a NetworkTransformer's parameters


# Finer scales add accuracy on clean pictures, and lose more to noise and JPEG.
_PRESETS = {
    "fast": _Preset((0.94, 0.42), (4, 5), (7, 5), 64, 48),
    "balanced": _Preset((1.3, 0.75, 0.42, 0.22), (5, 5, 5, 4), (11, 7, 4, 3), 208, 56),
    "accurate": _Preset(
        (2, 1.41, 1, 0.67, 0.42, 0.22), (5, 5, 6, 6, 6, 5), (11, 9, 7, 5, 3, 2), 384, 64, 2, 16
    ),
}
_PRESETS["hybrid"] = _PRESETS["balanced"]._replace(network={"size": 112, "weight": 0.75})
_PRESETS["hybrid-accurate"] = _PRESETS["balanced"]._replace(
    network={"model": "timm/vit_base_patch32_clip_224.openai"}
)
_N_COORDINATES = 2


def make_scene_classifier(
    preset: str = "balanced",
    n_jobs: int | None = None,
    random_state: Any = None,
    memory: Any = None,
    verbose: bool = False,
    *,
    robust: bool = True,
    upright: bool = True,
    semi_supervised: bool = False,
) -> ScenePipeline:
    """Build a scene classifier: multi-scale RootSIFT, Fisher vectors, colour and a linear SVM.

    Every picture is first brought to the area of 256 × 256 pixels. Left and right count alike, and
    so do all classes, whatever their sizes. The SVM's λ is chosen from held-out training pictures.

    Parameters
    ----------
    preset : {"fast", "balanced", "accurate", "hybrid", "hybrid-accurate"}, default="balanced"
        Each is more accurate than the one before. The last two add a pretrained network to
        ``"balanced"``, so they need the ``hybrid`` extra. They download DINOv2-small (88 MB) and
        CLIP ViT-B/32 (605 MB) once. CLIP's authors do not intend it for deployment.
    n_jobs : int, optional
        Number of workers, as in scikit-learn; -1 uses every core.
    random_state : int or RandomState, optional
        Seeds all that is drawn at random.
    memory : path or joblib.Memory, optional
        Where the encoder caches its codebook and features.
    verbose : bool, default=False
        Show progress bars.
    robust : bool, default=True
        Cut off margins, even out sharpness, and learn to ignore what resizing, blur, noise, JPEG
        and loss of colour do. If the classes differ in just those, the model keeps them.
    upright : bool, default=True
        False is for pictures with no "up", such as aerial views, textures and microscopy. Quarter
        turns then hardly matter, and neither does where in the picture something lies.
    semi_supervised : bool, default=False
        Learn from pictures without a label too, for which ``y`` has None, NaN or -1. The last step
        is then a `SemiSupervisedSVM`.

    Returns
    -------
    ScenePipeline
        Unfitted, with the steps ``"sift"``, ``"encoder"`` and ``"svm"``. The colour stage is
        the parameter ``encoder__append``; a hybrid has a list there, of colour and the network.

    Examples
    --------
    >>> from scenebow import make_scene_classifier
    >>> from scenebow.datasets import load_toy_scenes
    >>> X, y = load_toy_scenes("train", return_X_y=True)
    >>> model = make_scene_classifier("fast", random_state=0).fit(X, y)
    >>> model.score(*load_toy_scenes("test", return_X_y=True)) > 0.7
    True
    """
    check_choice("preset", preset, *_PRESETS)
    check_flag("robust", robust)
    check_flag("upright", upright)
    check_flag("semi_supervised", semi_supervised)
    chosen = _PRESETS[preset]
    sift = DenseSIFTExtractor(
        step=chosen.steps,
        bin_size=chosen.bin_sizes,
        scales=chosen.scales,
        root=True,
        working_size=256,
        trim=robust,
        upright=upright,
        contrast_floor=5e-4 if robust else 0,
        equalize_sharpness=robust,
        cues=True,
    )
    # Without positions and directions, colour has more to tell.
    bands, color_weight = (3, 0.3) if upright else (1, 0.5)
    append: Any = ColorHistogramTransformer(bands, color_weight)
    if chosen.network:
        append = [append, NetworkTransformer(**chosen.network, upright=upright)]
    encoder = FisherVectorEncoder(
        vocab_size=chosen.n_gaussians,
        pca_components=chosen.width - N_CUES - (_N_COORDINATES if upright else 0),
        whiten=0.5,
        coordinates=upright,
        cue_weight=0.25,
        fold_mirror=upright,
        min_posterior=0.1,
        shrinkage=round(chosen.n_gaussians / 25),
        scale_groups=chosen.scale_groups,
        append=append,
        nuisance=chosen.nuisance if robust else 0,
        random_state=random_state,
        n_jobs=n_jobs,
        memory=memory,
        verbose=verbose,
    )
    svm = (SemiSupervisedSVM if semi_supervised else OneVsAllSVM)(
        "auto",
        class_weight="balanced",
        probability=True,
        novelty=True,
        n_jobs=n_jobs,
        verbose=verbose,
    )
    return ScenePipeline([("sift", sift), ("encoder", encoder), ("svm", svm)])

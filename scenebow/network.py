"""Features from pretrained networks."""

import os
from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Integral
from typing import Any

from ._extraction.extractor import Extractor
from ._extraction.network import NetworkDescriber
from ._loops.arrays import Array, Bytes
from ._networks.inputs import canonical_orientation
from ._networks.network import Network
from ._rows.block import PixelBlock
from ._runtime.checks import check_flag, check_positive, require
from ._runtime.settings import settings_of
from ._transformers.whole_picture import PictureTransformer


@dataclass(eq=False, repr=False)
class NetworkTransformer(PictureTransformer):
    """Describe each picture by one pooled row from a pretrained network.

    The row is what the network's classifier would get; a transformer with a class token adds the
    mean of its other tokens. Weights are downloaded on first use, and never stored in a pickle.

    DINOv2 and CLIP vision transformers on a CPU need only the ``hybrid`` extra. Other models, other
    devices and bfloat16 need the ``network`` extra.

    Parameters
    ----------
    model : str or path, default="vit_small_patch14_dinov2.lvd142m"
        A name that timm knows, a repository ``"owner/name"`` on the Hugging Face hub (either may
        end in ``"@revision"``), or a folder with its ``config.json`` and safetensors weights.
    size : int, default=224
        The whole picture is stretched to a square with this side, up to 2,048.
    weight : float, default=1.0
        Length of each row.
    device : str, default="cpu"
        Where it runs, as PyTorch names it, such as ``"cuda"``.
    precision : {"auto", "float32", "bfloat16", "int8"}, default="auto"
        ``"int8"`` is for DINOv2 and CLIP on a CPU, where ``"auto"`` takes it. Otherwise that is
        bfloat16 where the hardware has it. It may change after fitting.
    upright : bool, default=True
        False first turns and mirrors each picture by its brightness alone, so that quarter turns
        and mirroring do not matter.
    n_jobs : int, optional
        Number of workers, as in scikit-learn. Each runs its own batches on one core.
    memory : path or joblib.Memory, optional
        Where to cache results. They are found by the pictures' contents and the weights' digest.
    verbose : bool, default=False
        Show progress bars.

    Attributes
    ----------
    weights_digest_ : str
        Of the weights that `fit` found. `transform` refuses any others.
    row_settings_ : dict
        The settings at `fit`, which `transform` holds it to.

    Examples
    --------
    >>> from skimage.data import camera, coffee
    >>> from scenebow import NetworkTransformer
    >>> NetworkTransformer("mobilenetv3_small_050.lamb_in1k").transform([camera(), coffee()]).shape
    (2, 1024)
    """

    model: str | os.PathLike[str] = "vit_small_patch14_dinov2.lvd142m"
    size: int = 224
    weight: float = 1.0
    device: str = "cpu"
    _: KW_ONLY
    precision: str = "auto"
    upright: bool = True
    n_jobs: int | None = None
    memory: Any = None
    verbose: bool = False

    _as_format_2 = False  # see _pictures/format2.py

    @property
    def weights_digest_(self) -> str:
        """Of the weights that `fit` found."""
        return self.row_settings_["weights_digest"]

    def _check_params(self) -> None:
        self._block()

    def _block(self) -> PixelBlock:
        super()._check_params()
        check_positive("weight", self.weight)
        check_flag("upright", self.upright)
        network = Network.checked(self)
        # The weights count, and not where they are kept or how they are run.
        settings = settings_of(self, "model", "device", "precision")
        return PixelBlock(
            width=network.width(),
            settings=settings | {"weights_digest": network.digest},
            fingerprint=network.fingerprint(),
            has_nuisance=False,  # networks were trained on degraded pictures
            weight=float(self.weight),
            min_side=network.size,
            min_side_alone=network.size,
            for_picture=partial(_network_input, network, bool(self.upright)),
            for_batch=network.run,
        )

    def _feature_names(self) -> list[str]:
        return [f"network{index}" for index in range(self._block().width)]

    def _from_format_2(self, state: dict[str, Any]) -> dict[str, Any]:
        return super()._from_format_2(state) | {"_as_format_2": True}


def _network_input(network: Network, upright: bool, pixels: Array) -> Bytes:
    square = network.prepare(pixels)
    return square if upright else canonical_orientation(square)


@dataclass(eq=False, repr=False)
class NetworkExtractor(Extractor):
    """Describe pictures by the feature map of one layer of a pretrained network, lazily.

    Each point of the map is a descriptor of unit length, for its cell of the picture. As with
    `DenseSIFTExtractor`, `transform` only makes records, and the encoder after it runs the network.
    That encoder remembers the digest of the weights, and refuses any others. It needs the
    ``network`` extra.

    Parameters
    ----------
    model : str or path, default="mobilenetv3_large_100.ra_in1k"
        A name that timm knows, a repository ``"owner/name"`` on the Hugging Face hub (either may
        end in ``"@revision"``), or a folder with its ``config.json`` and safetensors weights.
    layer : int, default=-2
        Which of the model's stages, or of a transformer's blocks; negative ones count from the end.
    size : int, default=224
        The whole picture is stretched to a square with this side, up to 2,048.
    device : str, default="cpu"
        Where PyTorch runs it, such as ``"cuda"``.
    precision : {"auto", "float32", "bfloat16"}, default="auto"
        ``"auto"`` is bfloat16 where the hardware has it. It may change after fitting.
    trim : bool, default=False
        First cut off plain margins, such as a frame, a bar or a backdrop.

    Examples
    --------
    >>> from skimage.data import camera
    >>> from scenebow import NetworkExtractor
    >>> (record,) = NetworkExtractor("mobilenetv3_small_050.lamb_in1k").transform([camera()])
    >>> record.descriptors.shape
    (196, 24)
    """

    model: str | os.PathLike[str] = "mobilenetv3_large_100.ra_in1k"
    layer: int = -2
    size: int = 224
    device: str = "cpu"
    _: KW_ONLY
    precision: str = "auto"
    trim: bool = False

    def _describer(self) -> NetworkDescriber:
        valid = isinstance(self.layer, Integral) and not isinstance(self.layer, bool)
        require(valid, "layer", "an integer", self.layer)
        sizing, network = self._sizing(), Network.checked(self, int(self.layer))
        return NetworkDescriber(network, network.width(), sizing)

    def _feature_names(self) -> list[str]:
        return [f"channel{index}" for index in range(self._describer().width)]

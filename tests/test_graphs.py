"""The graphs of DINOv2 and CLIP against timm's own models."""

import json

import pytest
from numpy.testing import assert_allclose
from skimage.data import coffee
from support import DINO, distances
from timm_models import random_timm_model, timms_row

from scenebow import NetworkTransformer
from scenebow._networks import checkpoint, hub, network
from scenebow._networks.families import vision_transformer

pytestmark = pytest.mark.network
PICTURE = coffee()[:250, :300]
QUICK_CLIP = "vit_base_patch32_clip_quickgelu_224.openai"
TINY = {"depth": 2, "embed_dim": 96, "num_heads": 3}


def row(model, size, precision="float32"):
    return NetworkTransformer(model, size, precision=precision).transform([PICTURE])


@pytest.mark.parametrize(
    ("name", "size"), [(DINO, 112), (DINO, 224), (DINO, 100), (QUICK_CLIP, 224), (QUICK_CLIP, 300)]
)
def test_pretrained_rows_are_timms_own(name, size):
    import timm

    file = {"file": checkpoint.find_checkpoint(name).weights}
    model = timm.create_model(name, True, pretrained_cfg_overlay=file, img_size=size).eval()
    expected = timms_row(model, PICTURE, size, with_patches=True)
    assert distances(row(name, size), expected) < 1e-4
    assert 1e-3 < distances(row(name, size, "int8"), expected) < 0.12


@pytest.mark.parametrize(
    "architecture",
    [
        "vit_base_patch14_reg4_dinov2",
        "vit_giant_patch14_dinov2",
        "vit_base_patch16_clip_224",
        "vit_large_patch14_clip_quickgelu_336",
    ],
)
def test_other_members_of_the_families_with_random_weights(architecture, tmp_path):
    import timm

    stored = random_timm_model(architecture, tmp_path, **TINY, img_size=96).state_dict()
    for size in (64, 96, 160):
        source = {"pretrained_cfg_overlay": {"state_dict": dict(stored)}, "img_size": size}
        model = timm.create_model(architecture, True, **source, **TINY).eval()
        expected = timms_row(model, PICTURE, size, with_patches=True)
        assert distances(row(tmp_path, size), expected) < 1e-4
        assert distances(row(tmp_path, size, "int8"), expected) < 0.05


def test_every_name_has_timms_structure_and_repository():
    import timm
    import torch

    names = timm.list_models(["vit_*dinov2", "vit_*_clip_*"])
    assert len(names) > 30
    for name in names:
        with torch.device("meta"):
            model, shape = timm.create_model(name), vision_transformer(name, {})
        block = model.blocks[0]
        activation = {"GELU": "gelu", "QuickGELU": "quick_gelu", "SiLU": "swiglu"}
        assert shape == (
            isinstance(model.norm_pre, torch.nn.LayerNorm),
            model.patch_embed.patch_size[0],
            model.embed_dim,
            len(model.blocks),
            block.attn.num_heads,
            model.reg_token is not None,
            activation[type(block.mlp.act).__name__],
        )
        assert shape.epsilon == block.norm1.eps
    for name in timm.list_pretrained(["vit_*dinov2", "vit_*_clip_*"]) + names[-2:]:
        assert hub._repository_of(name) == timm.models.get_pretrained_cfg(name).hf_hub_id


def test_a_name_decides_the_activation_except_in_a_stored_model(tmp_path, monkeypatch):
    random_timm_model("vit_base_patch32_clip_224", tmp_path, **TINY)
    files = tuple(str(tmp_path / name) for name in hub.TIMM_FILES)
    monkeypatch.setattr(checkpoint, "download", lambda name: files)
    names = "vit_base_patch32_clip_224.made_up", "vit_base_patch32_clip_quickgelu_224.made_up"
    plain, quick = map(checkpoint.find_checkpoint, names)
    assert [plain.architecture, quick.architecture] == [name.split(".")[0] for name in names]
    assert plain.digest != quick.digest
    assert checkpoint.find_checkpoint(names[1], as_format_2=True) == plain


def test_without_onnx_runtime_pytorch_runs_them(monkeypatch):
    expected = row(DINO, 56)
    monkeypatch.setattr(network, "is_installed", lambda name: name != "onnxruntime")
    monkeypatch.setattr(network, "OnnxRuntime", None)
    assert distances(row(DINO, 56, "auto"), expected) < 0.05


def test_arguments_that_the_graph_does_not_know_go_to_timm(tmp_path):
    arguments = TINY | {"img_size": 56, "qk_norm": True}
    model = random_timm_model("vit_small_patch14_dinov2", tmp_path, **arguments)
    assert_allclose(row(tmp_path, 56), timms_row(model, PICTURE, 56, True), atol=1e-4)
    config = json.loads((tmp_path / "config.json").read_bytes())
    del config["model_args"]["qk_norm"]
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(ValueError, match=r"model lacks, such as blocks\.0\.attn\.k_norm"):
        row(tmp_path, 56)

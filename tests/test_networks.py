"""Network features: against timm itself, and as a part of everything else."""

import json
import os
import pickle
import re
import shutil
import threading
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from skimage.data import coffee
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from support import CLIP, DINO, ENCODERS, SMALL_NETWORK, distances, run_python, saved, texture
from timm_models import random_timm_model, timms_row

from scenebow import (
    ColorHistogramTransformer,
    DenseSIFTExtractor,
    NetworkExtractor,
    NetworkTransformer,
    OneVsAllSVM,
    ScenePipeline,
)
from scenebow._networks.checkpoint import find_checkpoint
from scenebow._networks.network import Network
from scenebow._networks.pytorch import loading, running
from scenebow.plot import EvidenceDisplay, WordMapDisplay, WordPatchesDisplay

pytestmark = pytest.mark.network
MOBILENET = "mobilenetv3_large_100.ra_in1k"


def small(kind=NetworkTransformer, **params):
    return kind(**{"model": SMALL_NETWORK, "size": 64, "precision": "float32"} | params)


@pytest.fixture
def folder(tmp_path):
    """A local copy of the small model."""
    source = Path(find_checkpoint(SMALL_NETWORK).weights).parent
    return shutil.copytree(source, tmp_path / "model")


def retrain(folder):
    edit_weights(folder, lambda all: all | {"conv1.0.weight": all["conv1.0.weight"].flip(0)})


def module_of(step):
    return Network.checked(step).runtime.load(find_checkpoint(step.model), step.size)


@pytest.fixture
def forward_passes(monkeypatch):
    """The size of each batch that goes through the small model."""
    sizes, first_layer = [], module_of(small()).conv1
    hook = first_layer.register_forward_pre_hook(lambda _, given: sizes.append(len(given[0])))
    yield sizes
    hook.remove()


@pytest.mark.parametrize(("name", "size"), [(SMALL_NETWORK, 96), (DINO, 56)])
def test_rows_and_maps_are_timms_own(name, size):
    import timm
    import torch

    resizing = {"img_size": size} if name == DINO else {}
    model = timm.create_model(name, pretrained=True, num_classes=0, **resizing).eval()
    whole = {"input_size": (3, size, size), "crop_pct": 1, "crop_mode": "squash"}
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model) | whole)
    with torch.no_grad():
        batch = prepare(Image.fromarray(coffee()[:250, :300]))[None]
        row = model(batch)
        if name == DINO:
            row = torch.cat([row, model.forward_features(batch)[:, 1:].mean(dim=1)], dim=1)
        grid = model.forward_intermediates(batch, intermediates_only=True)[-2][0].permute(1, 2, 0)
    found = small(model=name, size=size, weight=2).transform([coffee()[:250, :300]])
    assert_allclose(found, 2 * row / row.norm(), atol=1e-4)
    (record,) = small(NetworkExtractor, model=name, size=size).transform([coffee()[:250, :300]])
    positions, descriptors, shape = record.compute()
    assert_allclose(descriptors, torch.nn.functional.normalize(grid.flatten(0, 1)), atol=1e-4)
    assert shape == (250, 300)
    assert_allclose(positions[0], np.divide(shape, 2 * len(grid)) - 0.5, atol=1e-3)


@pytest.mark.parametrize(("name", "size"), [(MOBILENET, 224), (DINO, 56)])
def test_how_far_rows_differ_between_batches_workers_and_precisions(name, size, toy):
    X, network = toy[0][::6], small(model=name, size=size)
    rows = network.transform(X)
    alone = np.vstack([network.set_params(n_jobs=2).transform([picture]) for picture in X])
    assert max(distances(rows, alone).max(), distances(rows, network.transform(X)).max()) < 1e-4
    rounded = network.set_params(precision="bfloat16").transform(X)
    assert 1e-4 < distances(rows, rounded).max() < (0.1 if name == DINO else 0.2)


@pytest.mark.parametrize("change", [{"size": 32}, {"upright": False}, {"weight": 2}])
def test_a_fitted_transformer_refuses_another_meaning(change, toy):
    with pytest.raises(ValueError, match=f"was fitted with {next(iter(change))}="):
        small().fit().set_params(**change).transform(toy[0])


def test_a_model_fitted_with_bfloat16_serves_without_it(toy, monkeypatch):
    monkeypatch.setattr(running, "CPU_FEATURES", ["+avx512bf16"])
    model = make_pipeline(small(precision="auto"), OneVsAllSVM()).fit(*toy)
    stored, scores = pickle.dumps(model), model.decision_function(toy[0])
    monkeypatch.setattr(running, "CPU_FEATURES", [])
    served = pickle.loads(stored)
    assert 1e-4 < abs(served.decision_function(toy[0]) - scores).max() < 0.2
    assert_array_equal(served.predict(toy[0]), scores.argmax(axis=1).choose(model.classes_))


def test_other_processes_load_their_own_weights(toy_files):
    model = make_pipeline(small(NetworkExtractor), ENCODERS["vlad"](append=[small()]))
    rows = model.fit_transform(toy_files[0])
    with parallel_config(backend="loky", n_jobs=2):
        assert_allclose(model.transform(toy_files[0]), rows, atol=1e-3)


def test_a_list_is_appended_from_one_decoding_and_in_batches(toy, decoded, forward_passes):
    records, parts = DenseSIFTExtractor().transform(toy[0]), [ColorHistogramTransformer(), small()]
    encoder = ENCODERS["words"](append=parts).set_params(append__1__weight=3).fit(records)
    del decoded[:], forward_passes[:]
    rows = encoder.transform(records)
    assert (len(decoded), forward_passes) == (36, [9] * 4)
    expected = [ENCODERS["words"]().fit_transform(records), *(p.transform(toy[0]) for p in parts)]
    assert_allclose(rows, np.hstack(expected), atol=1e-5)
    assert_allclose(np.linalg.norm(expected[2], axis=1), 3, rtol=1e-5)
    assert encoder.get_feature_names_out()[-1] == "append1_network95"
    assert not hasattr(parts[1], "weights_digest_")
    with pytest.raises(ValueError, match="append__2__weight"):
        encoder.set_params(append__2__weight=1)


def test_a_prediction_checks_the_network_once_and_keeps_the_codebook(toy, monkeypatch):
    encoder = ENCODERS["fisher"](append=[small()])
    model = ScenePipeline([("sift", DenseSIFTExtractor()), ("e", encoder), ("svm", OneVsAllSVM())])
    model.fit(*toy)
    calls, checked = [], Network.checked
    monkeypatch.setattr(Network, "checked", lambda *given: calls.append(1) or checked(*given))
    monkeypatch.setattr(type(encoder), "_codebook", None)
    model.predict(toy[0][:1])
    assert len(calls) == 1


def test_a_hybrid_encodes_each_training_picture_once(toy, decoded, forward_passes):
    words = np.eye(128)[:5] * 99
    encoder = ENCODERS["words"](vocabulary=words, append=[small()], nuisance=2)
    del forward_passes[:]
    rows = encoder.fit_transform(records := DenseSIFTExtractor().transform(toy[0]))
    assert len(decoded) == sum(forward_passes) == len(records)
    assert_allclose(rows, clone(encoder).fit(records).transform(records), atol=1e-5)


def test_an_extractors_pictures_go_through_in_batches(toy, forward_passes):
    model = make_pipeline(small(NetworkExtractor), ENCODERS["words"]()).fit(toy[0])
    del forward_passes[:]
    model.transform(toy[0])
    assert forward_passes == [9] * 4


def test_a_search_over_the_weight_runs_the_network_once(toy, tmp_path, forward_passes):
    encoder = ENCODERS["words"](append=[small()], memory=tmp_path)
    model = ScenePipeline([("sift", DenseSIFTExtractor()), ("e", encoder), ("svm", OneVsAllSVM())])
    del forward_passes[:]
    GridSearchCV(model, {"e__append__0__weight": [0.5, 1, 2]}, cv=2, refit=False).fit(*toy)
    assert sum(forward_passes) == 2 * 36


@pytest.mark.parametrize("name", ENCODERS)
def test_every_encoder_and_display_works_on_a_layer(name, toy):
    (X, y), encoder = toy, ENCODERS[name](pyramid=((1, 1), (2, 1)), nuisance=1)
    extractor = small(NetworkExtractor, layer=2, size=96)
    model = make_pipeline(extractor, encoder, OneVsAllSVM()).fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > 0.8
    assert WordMapDisplay.from_estimator(model, X[0]).words.shape == (12, 12)
    assert EvidenceDisplay.from_estimator(model, X[0]).evidence.any()
    assert np.isfinite(WordPatchesDisplay.from_estimator(model, X).patches[:, 0]).all()


@pytest.mark.parametrize("place", ["alone", "appended", "extractor"])
def test_a_pickle_refuses_other_weights_and_the_cache_misses(place, folder, toy, tmp_path):
    memory = {"memory": tmp_path / "cache"}
    steps = {
        "alone": [small(model=folder, **memory)],
        "appended": [DenseSIFTExtractor(), ENCODERS["words"](append=small(model=folder), **memory)],
        "extractor": [small(NetworkExtractor, model=folder), ENCODERS["vlad"](**memory)],
    }[place]
    model = make_pipeline(*steps)
    rows, stored = model.fit_transform(toy[0]), pickle.dumps(model)
    assert len(stored) < 20_000
    (name,) = (name for name in model.get_params() if name.endswith("__model"))
    moved = pickle.loads(stored).set_params(**{name: SMALL_NETWORK})
    assert_allclose(moved.transform(toy[0]), rows, atol=1e-4)
    retrain(folder)
    with pytest.raises(ValueError, match=r"digest.*fitted with"):
        pickle.loads(stored).transform(toy[0])
    assert distances(clone(model).fit_transform(toy[0]), rows).min() > 0.01


def test_pictures_of_every_kind_and_shape():
    picture = texture((80, 90)) // 2 + 100
    same = [
        np.dstack([picture] * 3),
        picture / 255,
        picture.astype("u2") * 257,
        saved(picture, "PNG"),
    ]
    rows = small().transform([picture, *same])
    assert distances(rows[1:], rows[0]).max() < 1e-4
    twelve_bits = small().transform([texture((80, 90)).astype("u2") * 16, texture((80, 90))])
    assert_allclose(*twelve_bits, atol=1e-4)
    huge = saved(Image.fromarray(picture).resize((4000, 3000)), "JPEG")
    rows = small().transform(
        [picture, huge, texture((2, 3)), texture((3, 9000)), texture((900, 1))]
    )
    assert_allclose(np.linalg.norm(rows, axis=1), 1, rtol=1e-5)
    assert distances(rows[1:2], rows[0]) < 0.25


def test_without_an_up_turns_do_not_matter():
    picture = coffee()[:64, :64]
    turned = [np.rot90(picture[:, ::flip], k) for k in range(4) for flip in (1, -1)]
    upright, any_way = (small(upright=flag).transform(turned) for flag in (True, False))
    assert distances(any_way, any_way[0]).max() < 1e-4 < distances(upright[1:], upright[0]).min()


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"model": "no_such_network"}, "neither a folder nor a pretrained model"),
        ({"model": "resnet18.no_such_tag"}, "neither a folder nor a pretrained model"),
        ({"model": "./my/missing/folder"}, "neither a folder nor a model's name"),
        ({"layer": 9}, "layer must be from -5 to 4"),
        ({"device": "abacus"}, "device='abacus' cannot be used"),
        ({"device": "cuda:99"}, "device='cuda:99' cannot be used"),
        ({"model": DINO, "size": 5}, "size"),
        ({"model": DINO, "precision": "int8"}, "only for a NetworkTransformer with a DINOv2"),
    ],
)
def test_bad_settings_are_refused_before_any_picture_is_read(params, message):
    steps = [("network", small(NetworkExtractor, **params)), ("encoder", ENCODERS["words"]())]
    with pytest.raises(ValueError, match=message):
        ScenePipeline(steps).fit(["never read.jpg"])


def test_only_safetensors_are_loaded_whatever_the_configuration_says(folder, toy):
    config = json.loads((folder / "config.json").read_bytes())
    config["pretrained_cfg"] |= {"file": "other.pth", "custom_load": True}
    config["model_args"] = {"pretrained_cfg_overlay": {"state_dict": None, "file": "other.pth"}}
    (folder / "config.json").write_text(json.dumps(config))
    assert_allclose(small(model=folder).transform(toy[0]), small().transform(toy[0]), atol=1e-5)
    (folder / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(ValueError, match=r"Cannot load .*model\.safetensors"):
        small(model=folder).fit()
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(FileNotFoundError, match="can hold code"):
        small(model=folder).fit()


def test_offline_a_folder_works_and_a_new_name_says_why_not(folder, tmp_path):
    script = """
        import sys
        from scenebow import NetworkTransformer
        print(NetworkTransformer(sys.argv[1]).fit().weights_digest_)
        try:
            NetworkTransformer().fit()
        except ConnectionError as error:
            print(error)
    """
    printed = run_python(script, folder, HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path / "empty"))
    assert printed.startswith(small().fit().weights_digest_)
    assert "Cannot download" in printed


def test_weights_load_once_and_pytorchs_settings_stay(folder, toy, monkeypatch):
    import torch

    retrain(folder)
    with (folder / "config.json").open("r+") as file:  # a digest that no other test has loaded
        config = json.load(file) | {"model_args": {"drop_rate": 0.0}}
        file.seek(0)
        json.dump(config, file, indent=4)
    built, threads, build = [], [], loading._from_timm

    def watched(*arguments):
        built.append(build(*arguments))
        built[-1].conv1.register_forward_pre_hook(
            lambda *_: threads.extend(
                re.findall(r"max_threads\(\) : (\d+)", torch.__config__.parallel_info())
            )
        )
        return built[-1]

    def settings():
        seen = [torch.get_num_threads(), torch.is_grad_enabled(), torch.get_rng_state().tolist()]
        fresh = threading.Thread(target=lambda: seen.append(torch.get_num_threads()))
        fresh.start()
        fresh.join()
        return seen

    monkeypatch.setattr(loading, "_from_timm", watched)
    torch.set_num_threads(2)  # as users do; MKL then has a limit of its own
    before = settings()
    for n_jobs in (None, 2):
        small(model=folder, n_jobs=n_jobs).fit_transform(toy[0])
    assert (len(built), set(threads), settings()) == (1, {"1"}, before)


def test_float32_stays_float32_under_a_callers_autocast(toy):
    import torch

    expected = small().transform(toy[0][:4])
    with torch.autocast("cpu", torch.bfloat16):
        assert_array_equal(small().transform(toy[0][:4]), expected)


def test_any_device_but_the_cpu_runs_one_batch_at_a_time(toy):
    """PyTorch's "meta" device has shapes and no values."""
    import torch

    class Watched(torch.nn.Module):
        def forward_features(self, batch):
            is_alone.append(entered.acquire(blocking=False))
            time.sleep(0.02)  # long enough for the other worker to arrive
            return torch.ones(len(batch), 3)

        def forward_head(self, features, pre_logits):
            if is_alone[-1]:
                entered.release()
            return features

    entered, is_alone = threading.Lock(), []
    with mock.patch.object(running.TorchRuntime, "load", return_value=Watched()):
        small(device="meta", n_jobs=2).transform(toy[0])
    assert len(is_alone) > 8
    assert all(is_alone)


@pytest.mark.parametrize(
    "architecture", ["pit_ti_224", "coat_tiny", "crossvit_tiny_240", "efficientvim_m1"]
)
def test_models_without_a_tensor_of_patch_tokens_give_their_pre_logits(architecture, tmp_path):
    model = random_timm_model(architecture, tmp_path)
    size = model.pretrained_cfg["input_size"][-1]
    found = small(model=tmp_path, size=size).transform([coffee()])
    assert_allclose(found, timms_row(model, coffee(), size), atol=1e-4)


def test_clip_in_pytorch_agrees_with_its_graph():
    """Its file has OpenCLIP's names, and its position embedding is resampled."""
    graph, module = (
        small(model=CLIP, size=96, precision=precision).transform([coffee()])
        for precision in ("float32", "bfloat16")
    )
    assert 1e-4 < distances(graph, module) < 0.05


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
def test_a_child_that_is_first_to_import_scenebow_after_pytorch_ran():
    code = """
        import os, signal, numpy, torch
        torch.set_num_threads(2)
        torch.nn.Conv2d(3, 16, 3)(torch.ones(4, 3, 256, 256)).sum()
        if child := os.fork():
            print(os.waitpid(child, 0)[1])
        else:
            signal.alarm(200)
            from scenebow import NetworkTransformer
            from support import SMALL_NETWORK
            NetworkTransformer(SMALL_NETWORK, n_jobs=2).transform([numpy.eye(99)])
            os._exit(0)
    """
    assert run_python(code) == "0"


def edit_weights(folder, change):
    from safetensors.torch import load, save

    file = folder / "model.safetensors"
    file.write_bytes(save(change(load(file.read_bytes()))))


@pytest.mark.parametrize("prefix", ["_orig_mod.", "module.", "_orig_mod.module."])
def test_a_wrappers_prefix_is_dropped(prefix, folder):
    edit_weights(folder, lambda tensors: {prefix + name: t for name, t in tensors.items()})
    assert_array_equal(small(model=folder).transform([coffee()]), small().transform([coffee()]))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda all: {k: v for k, v in all.items() if "layer4" not in k}, "lacks .* layer4"),
        (lambda all: {f"backbone.{k}": v for k, v in all.items()}, "lacks"),
        (lambda all: all | {"bn1.bias": all["bn1.bias"] * np.nan}, "gives NaN"),
        (lambda all: all | {"layer4.7.bn1.bias": all["bn1.bias"] + 1}, "model lacks.* layer4.7"),
    ],
)
def test_weights_that_do_not_match_the_model_are_refused(change, cause, folder):
    edit_weights(folder, change)
    with pytest.raises(ValueError, match=cause):
        small(model=folder).fit()

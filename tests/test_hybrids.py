"""The hybrids and their graphs, which need no PyTorch."""

import os
import pickle
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import balanced_accuracy_score
from support import CLIP, DINO, distances, run_python

from scenebow import NetworkTransformer, explain, label_pictures, make_scene_classifier
from scenebow._networks.checkpoint import find_checkpoint
from scenebow._networks.libraries import library
from scenebow._networks.onnx.products import quantize_weights
from scenebow.datasets import load_image_folder

pytestmark = pytest.mark.hybrid


@pytest.mark.parametrize("preset", ["hybrid", "hybrid-accurate"])
def test_a_hybrid_learns_from_six_pictures(preset, toy):
    model = make_scene_classifier(preset, 2, 0, upright=preset == "hybrid")
    assert list(model.named_steps) == ["sift", "encoder", "svm"]
    assert model.fit(toy[0][::6], toy[1][::6]).score(toy[0][3::6], toy[1][3::6]) > 0.8
    assert len(pickle.dumps(model)) < 2e6 + model["svm"].outliers_.nbytes  # so no weights
    found = explain(model, toy[0][0])
    assert found.shares.sum() + found.appended + found.bias == pytest.approx(found.score, abs=1e-3)
    results = list(label_pictures(model, [toy[0][0], b"no picture\0"]))
    assert [result.label for result in results] == [found.target, None]


def test_each_network_helps_on_real_pictures(real_data):
    train, test = (load_image_folder(real_data / "scene15" / p, True) for p in ("train", "test"))
    (X, y), (X_test, y_test) = (part[::10] for part in train), (part[::10] for part in test)
    alone, *hybrids = (
        balanced_accuracy_score(y_test, make_scene_classifier(p, 2, 0).fit(X, y).predict(X_test))
        for p in ("balanced", "hybrid", "hybrid-accurate")
    )
    assert min(hybrids) > alone + 0.08


@pytest.mark.filterwarnings("ignore::scenebow.BlankPictureWarning")
@pytest.mark.parametrize(("name", "size"), [(DINO, 112), (CLIP, 224)])
def test_a_row_depends_on_neither_its_batch_nor_the_workers(name, size, toy):
    X = [*toy[0], np.zeros((9, 9)), 255 * np.eye(99, dtype=np.uint8)]
    network = NetworkTransformer(name, size)
    rows = network.transform(X)
    assert_allclose(np.linalg.norm(rows, axis=1), 1, rtol=1e-5)
    assert_array_equal(np.vstack([network.transform([picture]) for picture in X[::3]]), rows[::3])
    assert_array_equal(network.set_params(n_jobs=2).transform(X[::-1]), rows[::-1])
    if name == DINO:
        with parallel_config(backend="loky"):
            assert_array_equal(network.transform(X), rows)


def test_a_hybrid_imports_no_pytorch_and_sends_no_telemetry(tmp_path):
    """Each library reads its variable when it is imported. ONNX Runtime would also store an ID."""
    script = """
        import os, sys
        os.environ.pop("HF_HUB_DISABLE_TELEMETRY", None)
        os.environ["ORT_DISABLE_TELEMETRY"] = "0"

        class Guard:
            def find_spec(self, name, *_):
                prefix = {"onnxruntime": "ORT", "huggingface_hub": "HF_HUB"}.get(name)
                if prefix and os.environ.get(f"{prefix}_DISABLE_TELEMETRY") != "1":
                    sys.exit(f"{name} was about to be imported with its telemetry on")

        sys.meta_path.insert(0, Guard())
        import pickle
        network, picture = pickle.loads(open(sys.argv[1], "rb").read())
        network.run([picture]).__next__()  # as a worker does, which checks no parameters
        from scenebow import make_scene_classifier
        make_scene_classifier("hybrid")["encoder"].append[1].transform([picture])
        print(sorted({"onnxruntime", "timm", "torch"} & set(sys.modules)))
    """
    network = NetworkTransformer(size=112)._block().for_batch.__self__
    (tmp_path / "job").write_bytes(
        pickle.dumps((network, np.eye(336, 112, dtype="u1").reshape(112, 112, 3)))
    )
    (home := tmp_path / "home").mkdir()
    folders = {"HOME": str(home), "XDG_CACHE_HOME": str(home), "HF_HUB_OFFLINE": "1"}
    folders["HF_HUB_CACHE"] = library("huggingface_hub.constants").HF_HUB_CACHE
    assert run_python(script, tmp_path / "job", **folders) == "['onnxruntime']"
    assert not [path for path in home.rglob("*") if "onnx" in str(path.relative_to(home)).lower()]


def test_rounded_weights_cannot_overflow_16_bits_in_pairs():
    random = np.random.default_rng(0)
    weights = np.c_[random.standard_t(2, (301, 50)), np.ones(301), -np.ones(301), np.zeros(301)]
    rounded, scales = quantize_weights(weights.astype(np.float32))
    assert (abs(rounded * scales - weights) <= 0.501 * scales).all()
    pairs = 255 * rounded[:300].astype(int).reshape(150, 2, -1)
    assert max(pairs.clip(min=0).sum(axis=1).max(), -pairs.clip(max=0).sum(axis=1).min()) < 2**15
    assert abs(rounded).max() > 100  # so more than 7 bits are used


@pytest.mark.skipif(platform.machine() != "x86_64", reason="emulates an older x86")
def test_byte_products_are_exact_on_avx2_without_vnni(need, tmp_path):
    """Plain 8-bit weights are the control: they must saturate there."""
    need(shutil.which("qemu-x86_64"), "qemu-user")
    script = """if True:
        import sys, numpy, onnxruntime
        for path in sys.argv[1:]:
            session = onnxruntime.InferenceSession(path)
            for count in (1, 7):
                print(*session.run(None, {"a": numpy.full((count, 64), 255, "u1")})[0][-1])
    """
    helper, to_tensor = library("onnx").helper, library("onnx").numpy_helper.from_array
    weights = np.random.default_rng(0).normal(0.5, 1, (64, 32)).astype(np.float32)
    versions = quantize_weights(weights)[0], (127 * weights / abs(weights).max(0)).astype(np.int8)
    for index, rounded in enumerate(versions):
        node = helper.make_node("MatMulInteger", ["a", "w"], ["y"])
        ends = ([helper.make_tensor_value_info(*end, None)] for end in [("a", 2), ("y", 6)])
        graph = helper.make_graph([node], "product", *ends, [to_tensor(rounded, "w")])
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        (tmp_path / str(index)).write_bytes(model.SerializeToString())
    command = ["qemu-x86_64", "-cpu", "Haswell", sys.executable, "-c", script, "0", "1"]
    quiet = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
    printed = subprocess.run(command, cwd=tmp_path, env=quiet, capture_output=True, check=True)
    ours, plain = np.loadtxt(printed.stdout.splitlines()).reshape(2, 2, -1)
    assert (ours == 255 * versions[0].sum(axis=0)).all()
    assert (plain != 255 * versions[1].sum(axis=0)).any()


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(Path(find_checkpoint(DINO).weights).parent, tmp_path / "model")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda all: {k: v for k, v in all.items() if ".11." not in k}, r"lacks .* blocks\.11"),
        (lambda all: all | {"blocks.12.ls1.gamma": all["norm.bias"]}, r"model lacks.* blocks\.12"),
        (lambda all: all | {"norm.bias": all["norm.bias"][:7]}, "Cannot load"),
        (lambda all: all | {"blocks.3.ls1.gamma": np.nan * all["norm.bias"]}, "holds NaN"),
    ],
)
def test_weights_that_do_not_match_the_graph_are_refused(change, cause, folder):
    files = library("safetensors.numpy")
    path = folder / "model.safetensors"
    path.write_bytes(files.save(change(files.load(path.read_bytes()))))
    with pytest.raises(ValueError, match=cause):
        NetworkTransformer(folder, 28).fit()


def test_weights_in_bfloat16_and_with_a_prefix_are_read(folder, toy):
    files, kind = library("safetensors.numpy"), library("ml_dtypes").bfloat16
    path = folder / "model.safetensors"
    stored = {f"_orig_mod.{k}": v.astype(kind) for k, v in files.load(path.read_bytes()).items()}
    path.write_bytes(files.save(stored))
    rows = (
        NetworkTransformer(m, 56, precision="float32").transform(toy[0]) for m in (folder, DINO)
    )
    assert distances(*rows).max() < 0.05


def test_a_folder_of_clips_files_has_the_digest_of_its_names(tmp_path):
    for name in ("config.json", "open_clip_model.safetensors", "open_clip_config.json"):
        with pytest.raises(FileNotFoundError, match=name):
            find_checkpoint(str(tmp_path))
        (tmp_path / name).symlink_to(Path(find_checkpoint(CLIP).weights).with_name(name))
    plain = CLIP.removeprefix("timm/")
    spellings = str(tmp_path), CLIP, plain, plain.replace("clip_", "clip_quickgelu_")
    (found,) = {(each.architecture, each.digest) for each in map(find_checkpoint, spellings)}
    assert found[0] == "vit_base_patch32_clip_quickgelu_224"


def test_a_configuration_of_another_width_is_refused(folder):
    config = folder / "config.json"
    config.write_text(config.read_text().replace("vit_small", "vit_base"))
    with pytest.raises(ValueError, match="width is 384, and not 768"):
        NetworkTransformer(folder, 28).fit()


def test_a_size_under_one_patch_is_refused():
    with pytest.raises(ValueError, match="size=13: that is less than one patch"):
        NetworkTransformer(size=13).fit()

import hashlib
import io
import re
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from scenebow.datasets import (
    _files,
    _scene15,
    fetch_scene15,
    list_pictures,
    load_image_folder,
    load_toy_scenes,
)


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(b"x")


@pytest.mark.filterwarnings("error")
def test_a_folder_as_it_really_is(tmp_path):
    pictures = ["coast/B.JPG", "coast/a.jpeg", "coast/trip/c.TIF", "forêt/d.webp", "train/e.png"]
    touch(tmp_path, *pictures[::-1], "README.md", ".DS_Store", "__MACOSX/coast/._a.jpeg")
    touch(tmp_path, "coast/Thumbs.db", "coast/._a.jpeg", "coast/notes.txt")
    touch(tmp_path, ".ipynb_checkpoints/x.png", "coast/.ipynb_checkpoints/a-checkpoint.jpeg")
    (tmp_path / "coast/trip/loop").symlink_to(tmp_path)
    X, y = load_image_folder(tmp_path, return_X_y=True)
    assert [Path(path).relative_to(tmp_path).as_posix() for path in X] == pictures
    assert y[np.array([0, 2, 3])].tolist() == ["coast", "coast", "forêt"]
    assert load_image_folder(str(tmp_path)).target_names.tolist() == ["coast", "forêt", "train"]


def test_skipped_pictures_are_reported(tmp_path):
    touch(
        tmp_path,
        "a/1.jpg",
        "a/2.MOV",
        "a/license.cr2",
        "a/no_extension",
        "loose.jpg",
        "b/notes.txt",
    )
    with pytest.warns(UserWarning, match=r"Skipped 5 .*pillow-heif.*loose.jpg.*2.MOV"):
        found = load_image_folder(tmp_path)
    assert (len(found.data), len(found.skipped)) == (1, 5)


@pytest.mark.parametrize(
    "names",
    [
        ("train", "test"),
        ("Train", "val"),
        ("seg_train", "seg_test"),
        ("TrainImages", "TestImages"),
        ("train", "eval"),
        ("train",),
        ("train/forest", "train", "holdout"),
        ("train2017/forest", "train2017", "val2014"),
        ("unzipped/train", "unzipped/test"),
    ],
)
def test_splits_are_not_taken_for_classes(tmp_path, names):
    touch(tmp_path, *(f"{name}/coast/1.jpg" for name in names))
    with pytest.raises(ValueError, match="splits rather than classes"):
        load_image_folder(tmp_path)


def test_classes_that_only_sound_like_splits(tmp_path):
    names = ["driving_test", "train", "train_station", "valley"]
    touch(tmp_path, *(f"{name}/1.jpg" for name in names))
    assert load_image_folder(tmp_path).target.tolist() == names


def classes_of(root, *names, **options):
    touch(root, *(f"{name}/1.jpg" for name in names))
    return load_image_folder(root, **options).target.tolist()


@pytest.mark.parametrize(
    ("folders", "classes"),
    [
        ("a/abbey a/alley b/beach", "abbey alley beach"),
        ("a/abbey c/church/indoor c/church/outdoor", "abbey church/indoor church/outdoor"),
        ("SUN/a/abbey SUN/b/beach SUN/misc", "abbey beach misc"),
        ("images/cat images/dog/old", "cat dog"),
        ("a/2019 a/2020 b/2019", "a a b"),
        ("a a/again b/big", "a a b"),
        ("a b test_car/2019 train_car/2019", "a b test_car train_car"),
        ("cat/2019 dog/2019", "cat dog"),
        ("beach test_station train_station", "beach test_station train_station"),
    ],
)
def test_the_real_classes_are_found(tmp_path, folders, classes):
    assert classes_of(tmp_path, *folders.split()) == classes.split()


def test_a_stray_picture_does_not_hide_letter_folders(tmp_path):
    with pytest.warns(UserWarning, match="Skipped 1"):
        assert classes_of(tmp_path, "a/abbey", "a/alley", "b", "b/bay") == ["abbey", "alley", "bay"]


def test_depth_says_where_the_classes_are(tmp_path):
    names = "test/cat", "train/cat/old", "train/dog"
    assert classes_of(tmp_path, *names, depth=2) == ["cat", "cat", "dog"]
    assert classes_of(tmp_path, depth=1) == ["test", "train", "train"]
    with pytest.warns(UserWarning, match="Skipped 2"):
        assert classes_of(tmp_path, depth=3) == ["old"]
    with pytest.raises(ValueError, match="depth"):
        load_image_folder(tmp_path, depth=0)


@pytest.mark.parametrize("more", ["seg_pred/seg_pred", "seg_val/coast"])
def test_splits_beside_another_folder_are_still_splits(tmp_path, more):
    with pytest.raises(ValueError, match="splits rather than classes"):
        classes_of(tmp_path, "seg_train/coast", "seg_test/coast", more)


def test_a_name_reads_the_same_from_macos(tmp_path):
    assert classes_of(tmp_path, "fore\u0302t", "fort") == ["fort", "for\u00eat"]


@pytest.mark.filterwarnings("ignore:Skipped")
def test_the_listing_does_not_follow_pillows_registry(tmp_path, monkeypatch):
    touch(tmp_path, "a/1.jpg", "a/2.HEIC", "a/3.odd")
    before = load_image_folder(tmp_path).data.tolist()
    monkeypatch.setitem(Image.EXTENSION, ".odd", "ODD")
    assert load_image_folder(tmp_path).data.tolist() == before
    assert len(before) == 2
    monkeypatch.setattr(_files, "is_installed", lambda name: False)
    assert len(load_image_folder(tmp_path).skipped) == 2


def test_a_root_without_classes(tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere"):
        load_image_folder(tmp_path / "nowhere")
    touch(tmp_path, "1.jpg")
    with pytest.raises(ValueError, match="each class needs a sub-folder"):
        load_image_folder(tmp_path)


def test_toy_subsets_share_no_tile():
    train, test, both = (
        {tile.tobytes() for tile in load_toy_scenes(subset).data}
        for subset in ("train", "test", "all")
    )
    assert len(train) == len(test) == 96
    assert train | test == both
    assert not train & test


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The archive on a loopback server, behind a first address that has nothing."""
    archive, picture = tmp_path / "site" / "archive.zip", io.BytesIO()
    archive.parent.mkdir()
    Image.new("L", (9, 9)).save(picture, "JPEG")
    with zipfile.ZipFile(archive, "w") as contents:
        for name in ("bedroom/1.jpg", "bedroom/Thumbs.db", "MITcoast/1.jpg"):
            contents.writestr(name, picture.getvalue())
    handler = partial(SimpleHTTPRequestHandler, directory=archive.parent)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        site = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.setattr(_scene15, "URLS", (f"{site}/gone.zip", f"{site}/archive.zip"))
        monkeypatch.setattr(_scene15, "MD5", hashlib.md5(archive.read_bytes()).hexdigest())
        yield archive
        server.shutdown()


def test_fetch_downloads_once(served, tmp_path):
    X, y = fetch_scene15(tmp_path / "home", return_X_y=True)
    assert y.tolist() == ["MITcoast", "bedroom"]
    served.unlink()
    assert fetch_scene15(tmp_path / "home").data.tolist() == X.tolist()


def test_fetch_keeps_nothing_of_a_wrong_download(served, tmp_path):
    served.write_bytes(b"<html>This domain is for sale</html>")
    with pytest.raises(OSError, match="MD5 is"):
        fetch_scene15(tmp_path / "home")
    assert not list((tmp_path / "home").iterdir())


def test_fetch_says_where_to_put_the_file_and_then_uses_it(served, tmp_path):
    contents, by_hand = served.read_bytes(), tmp_path / "home" / "scene_categories.zip"
    served.unlink()
    with pytest.raises(OSError, match=re.escape(f"by hand and save it as {by_hand}")):
        fetch_scene15(tmp_path / "home")
    by_hand.write_bytes(contents[:-1])
    with pytest.raises(OSError, match="not the published archive"):
        fetch_scene15(tmp_path / "home")
    by_hand.write_bytes(contents)
    assert len(fetch_scene15(tmp_path / "home").data) == 2


def test_a_folder_without_classes(tmp_path):
    for name in ("b.PNG", "sub/deeper/a.jpg", ".hidden.png", "notes.txt", "film.mp4"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "empty").mkdir()
    with pytest.warns(UserWarning, match=r"Skipped 1 .*film\.mp4"):
        found = list_pictures(tmp_path)
    assert found.tolist() == [str(tmp_path / "b.PNG"), str(tmp_path / "sub/deeper/a.jpg")]
    with pytest.raises(ValueError, match="no pictures"):
        list_pictures(tmp_path / "empty")
    with pytest.raises(FileNotFoundError):
        list_pictures(tmp_path / "missing")

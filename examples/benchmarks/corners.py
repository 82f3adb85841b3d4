"""Every public call on inputs that nothing was tuned to, beside a peer or a floor. One thread."""

import glob
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import peer_stack
import scipy.sparse
import skimage.feature
import skimage.transform
import tifffile
import vlfeat
from harness import compare, print_row, run, timed
from PIL import Image
from sklearn.metrics.pairwise import manhattan_distances
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

import scenebow as sb
from scenebow import plot
from scenebow.datasets import load_image_folder
from scenebow.report import write_report


def bag_of_words(**params):
    encoder = sb.BagOfWordsEncoder(random_state=0, **params)
    return make_pipeline(sb.DenseSIFTExtractor(), encoder, sb.OneVsAllSVM())


def each(function, items):
    def call():
        for item in items:
            function(item)

    return call


def peer_histogram(model):
    histogram = peer_stack.Histogram(model[1].vocabulary_)
    return lambda grey: histogram(vlfeat.dense_sift(grey, 5, 3)[1])


def pillow_tiny(path):
    with Image.open(path) as image:
        return tiny_of(image)


def tiny_of(image):
    tiny = np.asarray(image.convert("L").resize((16, 16), Image.Resampling.BILINEAR), "f")
    tiny = tiny - tiny.mean()
    return tiny / (np.linalg.norm(tiny) or 1)


def pillow_float(path):
    return peer_stack.read(path) / np.float32(255)


def numpy_colors(path):
    with Image.open(path) as image:
        pixels = np.asarray(image.convert("RGB").resize((64, 64), Image.Resampling.NEAREST))
    return [np.histogramdd(band.reshape(-1, 3), (4, 9, 9))[0] for band in np.array_split(pixels, 3)]


def one_at_a_time(data):
    model, paths = bag_of_words().fit(*data.train), data.test[0][::15]
    histogram = peer_histogram(model)
    svm = LinearSVC().fit(model[:-1].transform(data.train[0][::10]), data.train[1][::10])
    peer = each(lambda path: svm.predict([histogram(peer_stack.read(path))]), paths[::10])
    ours = each(lambda path: model.predict([path]), paths)
    ours_time, peer_time = (min(timed(call)[0] for _ in range(5)) for call in (ours, peer))
    print_row(
        "one file to its label", ours_time / len(paths), "peer stack", peer_time / len(paths[::10])
    )


def interfaces(data):
    paths = data.sun8[0][::10]
    model = bag_of_words().fit(paths, data.sun8[1][::10])
    histogram, arrays = peer_histogram(model), [np.asarray(Image.open(path)) for path in paths]
    peer = {"peer stack": each(lambda path: histogram(peer_stack.read(path)), paths)}
    compare("words from paths", lambda: model[:-1].transform(paths), peer, per=80)
    records = model[0].transform(paths)
    compare("words from records", lambda: model[1].transform(records), peer, per=80)
    compare(
        "words from Pillow images",
        lambda: model[:-1].transform(map(Image.open, paths)),
        peer,
        per=80,
    )
    peer = {"peer stack": each(lambda a: histogram(Image.fromarray(a).convert("L")), arrays)}
    compare("words from RGB arrays", lambda: model[:-1].transform(arrays), peer, per=80)
    floats = [array / 255 for array in arrays]
    compare("words from float64 RGB arrays", lambda: model[:-1].transform(floats), peer, per=80)


def pictures(data):
    tiny, color = sb.TinyImageTransformer(), sb.ColorHistogramTransformer()
    for name, paths in [("15-Scene", data.train[0][::5]), ("sun8", data.sun8[0][::4])]:
        jobs = [
            ("read_image", each(sb.read_image, paths), "Pillow", pillow_float),
            ("tiny images", partial(tiny.transform, paths), "Pillow", pillow_tiny),
            ("colour", partial(color.transform, paths), "Pillow and NumPy", numpy_colors),
            ("find_unreadable", partial(sb.find_unreadable, paths), "Pillow", decode_in_full),
        ]
        for job, ours, peer, theirs in jobs:
            compare(f"{job}, {name}", ours, {peer: each(theirs, paths)}, 7, len(paths))
    arrays = list(map(peer_stack.read, data.train[0][::15]))
    peers = {
        "scikit-image": each(lambda array: skimage.transform.resize(array, (16, 16)), arrays),
        "Pillow": each(lambda array: tiny_of(Image.fromarray(array)), arrays),
    }
    compare("tiny images, arrays", lambda: tiny.transform(arrays), peers, 7, len(arrays))


def many_small(data):
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as root:
        for index in range(20_000):
            folder, size = Path(root, data.scene15[1][index % 4485]), random.integers(32, 151, 2)
            folder.mkdir(exist_ok=True)
            Image.open(data.scene15[0][index % 4485]).resize(tuple(size)).save(
                folder / f"{index}.jpg"
            )
        peer = {"glob": lambda: sorted(glob.glob(f"{root}/**/*.jpg", recursive=True))}
        compare("list 20,000 files", lambda: load_image_folder(root), peer)
        X, y = load_image_folder(root, return_X_y=True)
        peer = {"Pillow": each(pillow_tiny, X)}
        compare(
            "20,000 small, tiny images", lambda: sb.TinyImageTransformer().transform(X), peer, 2
        )
        halves = X[::2], y[::2], X[1::2]
        with threadpool_limits(2):
            model = bag_of_words(n_jobs=2).fit(X[::100], y[::100])
            peer = {"peer stack": lambda: peer_stack.files_to_labels(*halves)}
            compare(
                "20,000 small, to labels, 2 threads",
                lambda: model.fit(*halves[:2]).predict(halves[2]),
                peer,
                1,
            )
        preset, some = fitted_preset(data), X[::10]
        floor = {"predict": partial(preset.predict, some)}
        compare(
            "small files, labelled",
            lambda: list(sb.label_pictures(preset, some)),
            floor,
            2,
            len(some),
        )
        splitters = sb.PerClassShuffleSplit(10, 100), StratifiedShuffleSplit(10, train_size=1500)
        ours, theirs = (partial(lambda cv: list(cv.split(X, y)), cv) for cv in splitters)
        compare("10 splits of 20,000", ours, {"StratifiedShuffleSplit": theirs})


def decode_in_full(path):
    with Image.open(path) as image:
        image.load()


def phone_photograph(data):
    """A mosaic of photographs at their own resolution, so that it is as detailed as a real one."""
    mosaic = Image.new("RGB", (4000, 3000))
    for path, (row, column) in zip(data.sun8[0][::5], np.ndindex(10, 10), strict=False):
        mosaic.paste(Image.open(path).resize((400, 300)), (400 * column, 300 * row))
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/phone.jpg"
        mosaic.save(path, quality=90)
        print(f"12 megapixels, {os.path.getsize(path) / 1e6:.1f} MB")
        peer = {"Pillow's decoding": partial(decode_in_full, path)}
        for name in ("fast", "balanced", "accurate"):
            model = sb.make_scene_classifier(name, 2, 0).fit(*(part[::20] for part in data.sun8))
            compare(f"12-megapixel JPEG, {name}", partial(model.predict, [path]), peer, 7)
        tiny = partial(sb.TinyImageTransformer().transform, [path])
        compare("12-megapixel JPEG, tiny image", tiny, {"Pillow": partial(pillow_tiny, path)})
        model = bag_of_words().fit(*(part[::20] for part in data.sun8))
        peer = {"peer stack": lambda: peer_histogram(model)(peer_stack.read(path))}
        compare("12-megapixel JPEG, words at full size", partial(model.predict, [path]), peer, 2)


def vocabularies(data):
    sets = [record.descriptors for record in sb.DenseSIFTExtractor().transform(data.train[0][::5])]
    for n_words in (10, 400, 10_000):
        encoder = sb.BagOfWordsEncoder(n_words, samples_per_image=100).fit(sets[:101])
        peer = {"faiss": partial(peer_stack.learn_words, sets, n_words, threads=1)}
        compare(f"learn {n_words:,} words from 30,000", partial(encoder.fit, sets), peer, 1)


def preset_calls(data):
    """Each way of getting a preset's answers, beside the work that it cannot avoid."""
    model, (X, y) = fitted_preset(data), (part[::10] for part in data.test)
    floor = {"predict": lambda: model.predict(X)}
    compare("one file a call", each(lambda path: model.predict([path]), X), floor, per=len(X))
    compare("predict_proba", lambda: model.predict_proba(X), floor, per=len(X))
    compare("score_samples", lambda: model.score_samples(X), floor, per=len(X))
    compare("label_pictures", lambda: list(sb.label_pictures(model, X)), floor, per=len(X))
    few, floor_of_few = X[:40], {"predict": each(lambda path: model.predict([path]), X[:40])}
    one_each = each(lambda path: list(sb.label_pictures(model, [path])), few)
    compare("label_pictures, one file a call", one_each, floor_of_few, per=len(few))
    compare("explain", each(partial(sb.explain, model), few), floor_of_few, per=len(few))
    patches = partial(plot.WordPatchesDisplay.from_estimator, model, X)
    compare("patches of 208 Gaussians", patches, floor, 2)
    with tempfile.TemporaryDirectory() as folder:
        report = partial(write_report, model, X, y, f"{folder}/r.html")
        compare(f"report on {len(X)} pictures", report, floor, 2)


def fitted_preset(data):
    return sb.make_scene_classifier(random_state=0).fit(*(part[::5] for part in data.train))


def deep_tiffs(data):
    model = fitted_preset(data)
    with tempfile.TemporaryDirectory() as folder:
        for side, count in [(512, 20), (3000, 1)]:
            pixels = np.asarray(Image.open(data.sun8[0][0]).convert("RGB").resize((side, side)))
            for name, array in [
                ("16-bit RGB", pixels * np.uint16(257)),
                ("float", pixels[..., 0] / 3),
            ]:
                path = f"{folder}/deep.tif"
                tifffile.imwrite(
                    path, array.astype("f" if array.ndim == 2 else "u2"), compression="zlib"
                )
                floor = {"tifffile": each(partial(tifffile.imread, maxworkers=1), [path] * count)}
                ours = partial(model.predict, [path] * count)
                compare(f"{name} TIFF of {side} px to its label", ours, floor, per=count)


def own_descriptors(data):
    arrays = list(map(sb.read_image, data.train[0][::40]))
    function = partial(skimage.feature.daisy, step=8, rings=1, radius=8)
    encoder = sb.BagOfWordsEncoder(400, pyramid=((1, 1), (2, 2)))
    model = make_pipeline(sb.FunctionExtractor(function), encoder).fit(arrays)
    histogram, grids = peer_stack.Histogram(encoder.vocabulary_), list(map(function, arrays))

    def by_hand(grid):
        return histogram(grid.reshape(-1, grid.shape[2]))

    peer = {"DAISY and BLAS": each(lambda array: by_hand(function(array)), arrays)}
    compare("DAISY as an extractor", lambda: model.transform(arrays), peer, per=len(arrays))
    peer = {"BLAS": each(by_hand, grids)}
    compare("its grids", lambda: encoder.transform(grids), peer, 7, len(grids))


def classifiers(data):
    """Histograms of 5,000 words in few classes and in many."""
    records = sb.DenseSIFTExtractor(12).transform(data.scene15[0][:4000])
    rows = sb.BagOfWordsEncoder(5000, 20, n_jobs=2, random_state=0).fit_transform(records)
    for name, X, y in [
        ("sparse rows, 15 classes", scipy.sparse.csr_matrix(rows), data.scene15[1][:4000]),
        ("sparse rows, 400 classes", scipy.sparse.csr_matrix(rows), np.arange(4000) // 10),
        ("dense rows, 400 classes", rows, np.arange(4000) // 10),
    ]:
        ours = sb.OneVsAllSVM(1 / len(y)).fit(X[::40], y[::40] == y[0])
        compare(
            f"SVM, {name}",
            partial(ours.fit, X, y),
            {"LinearSVC": partial(LinearSVC().fit, X, y)},
            1,
        )
    peer = {"manhattan_distances": partial(manhattan_distances, rows[:500], rows[-500:])}
    kernel = sb.IntersectionKernel().fit(rows[-500:])
    compare("intersection kernel, 500 × 500 × 5,000", partial(kernel.transform, rows[:500]), peer)


def displays(data):
    model, (X, y) = bag_of_words().fit(*data.train), (part[::5] for part in data.test)
    floor = {"predicting": lambda: model.predict(X)}
    with tempfile.TemporaryDirectory() as folder:
        compare(
            "report on 597 pictures",
            lambda: write_report(model, X, y, f"{folder}/r.html"),
            floor,
            2,
        )
    compare(
        "patches of 400 words", lambda: plot.WordPatchesDisplay.from_estimator(model, X), floor, 3
    )
    for display in (plot.WordMapDisplay, plot.EvidenceDisplay):
        floor = {"showing the picture": lambda: plt.subplots()[1].imshow(sb.read_image(X[0]))}
        compare(display.__name__, partial(display.from_estimator, model, X[0]), floor)


def importing(data):
    def python(code):
        return partial(subprocess.run, [sys.executable, "-c", code], check=True)

    floor = python("import numba, PIL.Image, sklearn.pipeline, sklearn.model_selection")
    compare(
        "import scenebow",
        python("from scenebow import make_scene_classifier"),
        {"its dependencies": floor},
    )


if __name__ == "__main__":
    jobs = [one_at_a_time, interfaces, pictures, many_small, phone_photograph, vocabularies]
    jobs += [preset_calls, deep_tiffs, own_descriptors, classifiers]
    with threadpool_limits(1):
        run(__doc__, [*jobs, displays, importing])

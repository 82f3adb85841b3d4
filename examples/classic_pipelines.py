"""The classic experiment: tiny images and bags of words, with confusion matrices.

The references are its results on 15-Scene's fixed split. It gave no vocabulary
size, so the sizes here are ours.
"""

import numpy as np
from common import folder_argument, load_split
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from scenebow import BagOfWordsEncoder, DenseSIFTExtractor, OneVsAllSVM, TinyImageTransformer
from scenebow.plot import ConfusionDisplay

parser = folder_argument(__doc__)
parser.add_argument("--seeds", type=int, default=1, help="how many vocabularies to average over")
args = parser.parse_args()
(X_train, y_train), (X_test, y_test) = load_split(args.folder)
RUNNING = {"n_jobs": -1, "verbose": True}


def words(seed, step, classifier, **params):
    encoder = BagOfWordsEncoder(random_state=seed, **params, **RUNNING)
    return make_pipeline(DenseSIFTExtractor(step=step, bin_size=3), encoder, classifier)


def hinge():
    return OneVsAllSVM(lam=1e-6, loss="hinge")


def experiments(seed):
    nearest, small = KNeighborsClassifier(1), {"vocab_size": 200, "norm": "l1"}
    yield "tiny images, 1-NN", 0.199, make_pipeline(TinyImageTransformer(**RUNNING), nearest)
    yield "200 words, L1, 1-NN", 0.509, words(seed, 5, nearest, **small)
    yield "the same, default norm", 0.509, words(seed, 5, nearest, vocab_size=200)
    yield "400 words, L1, hinge", 0.68, (coarse := words(seed, 5, hinge(), norm="l1"))
    yield "the same at step 2", 0.709, words(seed, 2, hinge(), norm="l1")
    # As the original did: learn the words at step 5, and count them at step 2.
    counted = words(seed, 2, hinge(), norm="l1", vocabulary=coarse[1].vocabulary_)
    yield "step 2 with step 5's words", 0.709, counted
    yield "all defaults", 0.68, words(seed, 5, OneVsAllSVM())


scores = {}
for seed in range(args.seeds):
    for number, (name, floor, model) in enumerate(experiments(seed), 1):
        predicted = model.fit(X_train, y_train).predict(X_test)
        scores.setdefault((name, floor), []).append(balanced_accuracy_score(y_test, predicted))
        if number <= 4 and not seed:
            display = ConfusionDisplay.from_predictions(y_test, predicted, normalize="true")
            display.ax_.set_title(name)
            display.figure_.savefig(f"confusion_{number}.png")
print(f"{'mean per-class accuracy':28} ours           15-Scene reference")
for (name, floor), found in scores.items():
    print(f"{name:28} {np.mean(found):.3f} ± {np.std(found):.3f}  {floor}")
print("Wrote confusion_1.png to confusion_4.png.")

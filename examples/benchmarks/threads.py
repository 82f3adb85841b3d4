"""How the work shares out between threads. `gil` needs py-spy, and the right to trace a process."""

import os
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from harness import run
from pipelines import bag_of_words, timed_labels
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from scenebow import make_scene_classifier

RATE, SECONDS = 500, 10


def models(n_jobs):
    presets = {
        name: make_scene_classifier(name, n_jobs, 0) for name in ("fast", "balanced", "accurate")
    }
    return presets | {"400 words": bag_of_words(n_jobs=n_jobs)}


def gil(data):
    """The share of one predicting thread's time in which it holds the GIL."""
    for name, model in models(1).items():
        model.fit(*(part[::5] for part in data.train)).predict(data.test[0][:9])
        with tempfile.NamedTemporaryFile() as file:
            command = (
                f"py-spy record --gil --nonblocking -r {RATE} -d {SECONDS} -f raw -o {file.name} -p"
            )
            spy = subprocess.Popen([*command.split(), str(os.getpid())], stdout=subprocess.DEVNULL)
            while spy.poll() is None:
                model.predict(data.test[0][:1000])
            count = sum(int(line.split()[-1]) for line in Path(file.name).read_text().splitlines())
        print(f"| {name} | {count / RATE / SECONDS:.1%} |")


def seconds(model, n_threads, data):
    with threadpool_limits(n_threads):  # whatever n_jobs is, BLAS builds the Gram matrix on all
        return timed_labels(model, data.train, data.test)[0]


def speed_up(data):
    """From files to labels on 15-Scene: one thread's mean time over two threads', taken in turns.

    The machine's own limit is what two processes gain that each do the whole job on one thread.
    """
    with ProcessPoolExecutor(2) as pool:
        for (name, one), two in zip(models(1).items(), models(2).values(), strict=True):
            times = [
                [
                    seconds(clone(one), 1, data),
                    seconds(clone(two), 2, data),
                    np.mean(list(pool.map(seconds, [one] * 2, [1] * 2, [data] * 2))) / 2,
                ]
                for _ in range(2 if name == "accurate" else 4)
            ]
            first, *others = np.mean(times, axis=0)
            print(f"| {name} | {first:.1f} s |", *(f"{first / each:.2f} |" for each in others))


if __name__ == "__main__":
    run(__doc__, [gil, speed_up])

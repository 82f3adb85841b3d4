"""Draw the README's figure from the first table of docs/benchmarks.md."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

ROW = re.compile(r"^\| (.+?) \| (0\.\d+).*?\| (0\.\d+) \| ([\d.]+) s \|", re.MULTILINE)
LABELLED_BELOW = ('`"accurate"`', "DINOv2, 112 px", "CLIP")  # clear of their neighbours

docs = Path(__file__).parents[2] / "docs"
section = (docs / "benchmarks.md").read_text("utf-8").split("## Accuracy against time")[1]

figure, ax = plt.subplots(figsize=(7, 3.8), layout="constrained")
for name, *figures in ROW.findall(section.split("\n## ")[0]):
    (accuracy, changed, seconds), is_ours = map(float, figures), name.startswith("`")
    style = {"color": "#14569c" if is_ours else "#6b7280", "marker": "o" if is_ours else "s"}
    ax.plot([seconds] * 2, [accuracy, changed], fillstyle="none", linewidth=0.8, **style)
    ax.plot(seconds, accuracy, **style)
    is_above = name not in LABELLED_BELOW
    height, offset, side = (accuracy, 6, "bottom") if is_above else (changed, -7, "top")
    text = {"textcoords": "offset points", "ha": "center", "va": side, "color": style["color"]}
    ax.annotate(name.strip('`"'), (seconds, height), (12 * (not is_ours), offset), **text)
ticks = [5, 10, 30, 100, 300]
ax.set(xscale="log", xlim=(4.5, 900), ylim=(0.86, 0.99), ylabel="Accuracy on 15-Scene")
ax.set_xticks(ticks, ticks)
ax.set_xlabel("Seconds from files to labels on 2 cores")
ax.set_title("Presets (blue) and networks (grey); hollow marks are changed pictures", size=11)
ax.grid(alpha=0.25)
figure.savefig(docs / "figures" / "accuracy_against_time.png", dpi=110)

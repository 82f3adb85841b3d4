"""The rival: a pretrained network's pooled features, run as fast as timm allows, and LinearSVC."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

DINO, MOBILENET = "vit_small_patch14_dinov2.lvd142m", "mobilenetv3_large_100.ra_in1k"
CLIP = "vit_base_patch32_clip_quickgelu_224.openai"
BATCH, THREADS = 8, 2
CPU = Path("/proc/cpuinfo")
DTYPE = torch.bfloat16 if CPU.exists() and "avx512_bf16" in CPU.read_text() else torch.float32


class PeerNetwork:
    def __init__(self, name, size):
        self.is_transformer, self.size = name != MOBILENET, size
        options = {"img_size": size} if self.is_transformer else {}
        if name == CLIP:
            options["pretrained_cfg_overlay"] = {"hf_hub_filename": "open_clip_model.safetensors"}
        model = timm.create_model(name, pretrained=True, num_classes=0, **options).eval()
        self.model = model.to(DTYPE, memory_format=torch.channels_last)
        self.mean, self.std = (255 * np.float32(model.pretrained_cfg[k]) for k in ("mean", "std"))

    def read(self, picture):
        image = Image.fromarray(picture) if isinstance(picture, np.ndarray) else Image.open(picture)
        image.draft(None, (self.size, self.size))
        image = image.resize((self.size, self.size), Image.Resampling.BICUBIC).convert("RGB")
        return (np.asarray(image) - self.mean) / self.std

    @torch.inference_mode()
    def run(self, pictures):
        batch = torch.from_numpy(np.stack(list(map(self.read, pictures))))
        batch = batch.permute(0, 3, 1, 2).to(DTYPE)
        if not self.is_transformer:
            return self.model(batch).float()
        tokens = self.model.forward_features(batch).float()
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(dim=1)], dim=1)

    def transform(self, X):
        """A batch on each thread is up to a third faster than both threads on one batch."""
        batches = [X[start : start + BATCH] for start in range(0, len(X), BATCH)]
        torch.set_num_threads(1 if batches[1:] else THREADS)
        with ThreadPoolExecutor(THREADS) as pool:
            rows = list((pool.map if batches[1:] else map)(self.run, batches))
        return normalize(torch.cat(rows).numpy())


def classifier():
    return LinearSVC(random_state=0)

"""timm's own models and rows, as the reference. They need the network extra."""

import numpy as np
from PIL import Image


def random_timm_model(architecture, folder, **arguments):
    """A model with every weight random, which is also saved in `folder`."""
    import timm
    import torch

    torch.manual_seed(0)
    model = timm.create_model(architecture, **arguments).eval().requires_grad_(False)
    for name, tensor in model.named_parameters():
        if tensor.ndim == 1 or "token" in name or "pos_embed" in name:
            tensor += 0.2 * torch.randn(tensor.shape)  # they start as zeros or ones
    timm.models._hub.save_for_hf(model, folder, model_args=arguments, safe_serialization=True)
    return model


def timms_row(model, picture, size, with_patches=False):
    """Of unit length, from timm's own preprocessing."""
    import timm
    import torch

    whole = {"input_size": (3, size, size), "crop_pct": 1, "crop_mode": "squash"}
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model) | whole)
    with torch.no_grad():
        features = model.forward_features(prepare(Image.fromarray(picture))[None])
        parts = [model.forward_head(features, pre_logits=True)]
    if with_patches:
        parts.append(features[:, model.num_prefix_tokens :].mean(dim=1))
    row = np.hstack([part.numpy() for part in parts])
    return row / np.linalg.norm(row)

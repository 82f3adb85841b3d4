"""Labelled collections of pictures."""

from ._folder import list_pictures, load_image_folder
from ._scene15 import fetch_scene15
from ._toy import load_toy_scenes

__all__ = ["fetch_scene15", "list_pictures", "load_image_folder", "load_toy_scenes"]

from . import datasets as datasets
from ._extraction.features import LocalFeatures
from ._extraction.record import FeatureRecord
from .auditing import Suspect, find_duplicates, find_mislabelled
from .bag_of_words import BagOfWordsEncoder
from .color import ColorHistogramTransformer
from .descriptors import dense_sift
from .exceptions import BlankPictureWarning
from .fisher import FisherVectorEncoder
from .function import FunctionExtractor
from .images import find_unreadable, read_image
from .inspection import Evidence, explain
from .kernel import IntersectionKernel
from .labelling import PictureLabel, label_pictures
from .model_selection import PerClassShuffleSplit
from .network import NetworkExtractor, NetworkTransformer
from .pipeline import ScenePipeline
from .presets import make_scene_classifier
from .semi_supervised import SemiSupervisedSVM
from .sift import DenseSIFTExtractor
from .storage import load_model, save_model
from .svm import OneVsAllSVM
from .tiny_image import TinyImageTransformer
from .vlad import VLADEncoder

__version__: str

__all__ = [
    "BagOfWordsEncoder",
    "BlankPictureWarning",
    "ColorHistogramTransformer",
    "DenseSIFTExtractor",
    "Evidence",
    "FeatureRecord",
    "FisherVectorEncoder",
    "FunctionExtractor",
    "IntersectionKernel",
    "LocalFeatures",
    "NetworkExtractor",
    "NetworkTransformer",
    "OneVsAllSVM",
    "PerClassShuffleSplit",
    "PictureLabel",
    "ScenePipeline",
    "SemiSupervisedSVM",
    "Suspect",
    "TinyImageTransformer",
    "VLADEncoder",
    "dense_sift",
    "explain",
    "find_duplicates",
    "find_mislabelled",
    "find_unreadable",
    "label_pictures",
    "load_model",
    "make_scene_classifier",
    "read_image",
    "save_model",
]

"""The command line. This imports nothing slow, so that ``--help`` answers at once."""

from argparse import ArgumentParser
from typing import Any, NoReturn

from .. import __version__

PRESETS = ("fast", "balanced", "accurate", "hybrid", "hybrid-accurate")
_CLASSES = "has a sub-folder of pictures for each class, or train/ and test/ that do"
_MODEL = "a file that scenebow train wrote"


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}; see {self.prog} --help.\n")


def make_parser() -> ArgumentParser:
    """Its result has `command`, and that function's arguments."""
    description = "Learn to recognise scenes from folders of pictures, and label new ones."
    parser = _Parser("scenebow", description=description, suggest_on_error=True)
    parser.add_argument("--version", action="version", version=f"scenebow {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str) -> Any:
        description = f"{summary[0].upper()}{summary[1:]}."
        return commands.add_parser(name, help=summary, description=description).add_argument

    add = command("train", "fit a model, and show its accuracy on held-out pictures")
    add("folder", metavar="FOLDER", help=_CLASSES)
    add("--output", metavar="MODEL", required=True, help="the file to write")
    presets = "each is slower and more accurate than the one before (default: %(default)s)"
    add("--preset", choices=PRESETS, default="balanced", help=presets)
    add("--unlabelled", metavar="FOLDER", help="more pictures to learn from, without labels")
    turned = 'for pictures with no "up", such as aerial views and textures'
    add("--no-upright", dest="upright", action="store_false", help=turned)
    plain = "take pictures as they are, with their margins, blur and noise"
    add("--no-robust", dest="robust", action="store_false", help=plain)

    add = command("evaluate", "show a model's results for each class")
    add("model", metavar="MODEL", help=_MODEL)
    add("folder", metavar="FOLDER", help=_CLASSES)
    add("--report", metavar="FILE", help="also write a web page, with the mistakes")

    add = command("predict", "write a CSV table of labels to standard output")
    add("model", metavar="MODEL", help=_MODEL)
    add("paths", metavar="PATH", nargs="+", help="a picture, or a folder with its sub-folders")
    add("--copy-to", metavar="FOLDER", help="also sort copies into a sub-folder for each label")

    add = command("audit", "list unreadable files, copies and suspect labels")
    add("folder", metavar="FOLDER", help=f"{_CLASSES}; or has no classes")
    add("--report", metavar="FILE", help="also write a web page that shows them")
    return parser

"""The `m2pi` command. Unlike `python -m search.run`, no `search.py` of the user's can hide it."""

import argparse
from importlib import import_module

COMMANDS = {
    "run": ("search.run", "tune the models by cross-validation, and record the search"),
    "predict": ("search.predict", "predict the rows of a file with a saved model"),
    "ui": ("tracking.ui", "review the searches in MLflow's UI"),
    "reproduce": ("search.reproduce", "repeat the paper's experiments"),
}


def main() -> int:
    """Hand the rest of the command line to one of `COMMANDS`, and return its exit status."""
    parser = argparse.ArgumentParser(
        prog="m2pi", description="Multitask multiclass SVMs with privileged features."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (_, text) in COMMANDS.items():
        commands.add_parser(name, help=text, add_help=False)
    chosen, rest = parser.parse_known_args()
    return import_module(COMMANDS[chosen.command][0]).main(rest, f"m2pi {chosen.command}")

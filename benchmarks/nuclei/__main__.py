"""Accuracy and speed of the nuclei methods, as Markdown tables.

    python -m benchmarks.nuclei [SECTION ...]

No model that is scored here has learned from an image that it is scored on.
"""

import argparse
from collections.abc import Iterable, Sequence

import cv2

from . import confocal, learning, other_labs, review, robustness, speed

SECTIONS = {
    "labs": [other_labs.nothing_set, other_labs.left_out],
    "confocal": confocal.TABLES,
    "robustness": robustness.TABLES,
    "review": review.TABLES,
    "learning": learning.TABLES,
    "stages": [other_labs.stages],
    "speed": [speed.speed, speed.networks, speed.first_plane],
    "mosaic": [speed.mosaic],
}


def print_table(title: str, rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n")
    for index, row in enumerate(rows):
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
        if index == 0:
            print("|---" * len(row) + "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    chosen = parser.parse_args().sections or list(SECTIONS)
    if unknown := set(chosen) - set(SECTIONS):
        parser.error(f"no section {', '.join(unknown)}")
    # The peer has one thread, so we have one too.
    cv2.setNumThreads(1)
    for section in chosen:
        for table in SECTIONS[section]:
            print_table(str(table.__doc__).splitlines()[0].rstrip("."), table())


if __name__ == "__main__":
    main()

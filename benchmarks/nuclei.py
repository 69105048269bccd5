"""Accuracy and speed of the nuclei methods, as Markdown tables.

    python -m benchmarks.nuclei [accuracy] [robustness] [speed] [mosaic]

Accuracy is that of benchmarks/adaptive_held_out.npz, which has seen no image that is scored here.
"""

import argparse
from collections.abc import Iterable, Sequence

import cv2

from . import nuclei_accuracy, nuclei_robustness, nuclei_speed

SECTIONS = {
    "accuracy": nuclei_accuracy.TABLES,
    "robustness": nuclei_robustness.TABLES,
    "speed": [nuclei_speed.speed, nuclei_speed.first_plane],
    "mosaic": [nuclei_speed.mosaic],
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

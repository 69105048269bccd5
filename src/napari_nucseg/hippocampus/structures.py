"""What the labels of a section stand for. Measurements, tables and pictures follow these."""

from dataclasses import dataclass

from ..files.pictures import BLUE, RED, Colour
from .steps.cuts import CA1, CA2, CA3, DG
from .steps.lines import LAYER_NAMES, SG, SP


@dataclass(frozen=True)
class Structure:
    """A band of cells that has a label of its own.

    Parameters
    ----------
    label : int
        Its value in the labels, from 1 to 254.
    name : str
        What the tables' ``layer`` column calls it.
    colour : (int, int, int)
        Red, green and blue, from 0 to 255, for outlines and plots.

    Examples
    --------
    >>> labels = np.full((10, 40), 7)
    >>> ca2 = Structure(7, "CA2")
    >>> measure_layers(labels, labels, dark_cells=True, structures=[ca2]).layers[0]["layer"]
    'CA2'
    """

    label: int
    name: str
    colour: Colour = RED


LAYERS = (Structure(SP, LAYER_NAMES[SP], RED), Structure(SG, LAYER_NAMES[SG], BLUE))
SUBFIELDS = (
    Structure(CA1, "CA1", (230, 159, 0)),
    Structure(CA2, "CA2", (0, 190, 130)),
    Structure(CA3, "CA3", (220, 90, 170)),
    Structure(DG, "DG", BLUE),
)
LAYER_COLOURS = {structure.label: structure.colour for structure in LAYERS}

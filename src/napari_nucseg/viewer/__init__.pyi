from .hippocampus.layer import add_hippocampus as add_hippocampus
from .nuclei.layer import add_nuclei as add_nuclei
from .regions import regions_of as regions_of

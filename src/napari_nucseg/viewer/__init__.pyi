from .nuclei_layer import add_nuclei as add_nuclei
from .hippocampus.layer import add_hippocampus as add_hippocampus

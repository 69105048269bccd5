from .nuclei_layer import add_nuclei as add_nuclei

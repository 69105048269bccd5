from .errors import NucsegError as NucsegError
from .io.models import load_model as load_model
from .io.models import save_model as save_model
from .nuclei.model import NucleiModel as NucleiModel
from .nuclei.settings import NucleiSettings as NucleiSettings
from .stack.segment import segment_nuclei as segment_nuclei

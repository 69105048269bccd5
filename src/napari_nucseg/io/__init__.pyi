from .sections import read_sections as read_sections
from .stacks import contents as contents
from .stacks import read_labels as read_labels
from .stacks import read_stack as read_stack

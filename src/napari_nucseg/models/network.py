"""Run an ONNX network. People pass models around, so a network is not trusted."""

import functools
import re
from typing import TYPE_CHECKING

import numpy as np

from ..errors import NucsegError

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

# A tensor that lies in another file names it in an entry with the key "location". Protobuf writes
# a string whole, after its length, so this finds the key however deep in the graph it is. The
# length is the byte 8, or ends in 0 if it is padded.
_EXTERNAL_DATA = re.compile(rb"[\x08\x00]location")


@functools.lru_cache(maxsize=8)
def session(network: bytes, *, keep_memory: bool = True) -> InferenceSession:
    """An ONNX network, ready to run on one thread, so that planes can run side by side.

    Parameters
    ----------
    network
        The content of an ONNX file. It must hold all of its own weights.
    keep_memory
        Whether working memory is kept for the next run. That is quicker for many small inputs.
    """
    if _EXTERNAL_DATA.search(network):
        raise NucsegError("The model's network refers to other files, which a model may not do.")
    import onnxruntime  # Slow to import.

    options = onnxruntime.SessionOptions()
    # The check above holds for ONNX alone, and onnxruntime would also take a format of its own.
    options.add_session_config_entry("session.load_model_format", "ONNX")
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.enable_cpu_mem_arena = keep_memory
    # A plan for each input size would hold memory for good, and every input has its own size.
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(network, options, providers=["CPUExecutionProvider"])


def check_network(
    network: bytes, inputs: dict[str, tuple[int, ...]], *outputs: tuple[int, ...]
) -> None:
    """Refuse a network unless it turns float32 inputs of these names and shapes into `outputs`."""
    blanks = {name: np.zeros(shape, np.float32) for name, shape in inputs.items()}
    try:
        results = session(network).run(None, blanks)
    except NucsegError:
        raise
    except Exception as error:  # onnxruntime's errors share no other base
        raise NucsegError("The model's network is damaged.") from error
    shapes = [isinstance(r, np.ndarray) and r.dtype == np.float32 and r.shape for r in results]
    if shapes != list(outputs):
        raise NucsegError("The model's network was made for another job.")


@functools.lru_cache(maxsize=8)
def with_outputs(network: bytes, tensors: tuple[str, ...]) -> bytes:
    """The network, giving after its own outputs those of these inner tensors that it has."""

    def field(number: int, content: bytes) -> bytes:
        assert len(content) < 128, "A longer length takes more than one byte."
        return bytes([number << 3 | 2, len(content)]) + content

    # Protobuf merges messages that follow one another. This one is model.graph.output.name.
    names = (name.encode() for name in tensors)
    return network + b"".join(field(7, field(12, field(1, n))) for n in names if n in network)

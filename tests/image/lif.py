"""A small writer of LIF files."""

import struct

import numpy as np


def write_lif(path, array, axes, steps):
    """`axes` are of T, C, Z, Y, X and, last, S for colour. `steps` are in µm."""
    colour = axes.endswith("S")
    array = np.ascontiguousarray(array[..., ::-1] if colour else array)
    sizes, strides = (dict(zip(axes, each, strict=True)) for each in (array.shape, array.strides))
    dimensions = "".join(
        f'<DimensionDescription DimID="{"XYZT".index(a) + 1}" NumberOfElements="{n}" Origin="0" '
        f'Unit="{"s" if a == "T" else "m"}" Length="{(n - 1) * steps.get(a, 1) / 1e6}" '
        f'BytesInc="{strides[a]}" BitInc="0"/>'
        for a, n in sizes.items()
        if a in "XYZT" and n > 1
    )
    channels = "".join(
        f'<ChannelDescription DataType="{int(array.dtype.kind == "f")}" ChannelTag="{tag}" '
        f'Resolution="{8 * array.itemsize}" NameOfMeasuredQuantity="" Min="0" Max="255" Unit="" '
        'LUTName="Gray" IsLUTInverted="0" BitInc="0" '
        f'BytesInc="{c * strides.get("C", 0) + s * array.itemsize}"/>'
        for c in range(sizes.get("C", 1))
        for s, tag in enumerate((3, 2, 1) if colour else (0,))
    )
    header = (
        '<LMSDataContainerHeader Version="2"><Element Name="project"><Children><Element Name="s">'
        f"<Data><Image><ImageDescription><Channels>{channels}</Channels><Dimensions>{dimensions}"
        f'</Dimensions></ImageDescription></Image></Data><Memory Size="{array.nbytes}" '
        'MemoryBlockID="M"/></Element></Children></Element></LMSDataContainerHeader>'
    )
    start = struct.pack("<IIBI", 0x70, 2 * len(header) + 5, 0x2A, len(header))
    block = struct.pack("<IIBQBI", 0x70, 16, 0x2A, array.nbytes, 0x2A, 1) + "M".encode("utf-16-le")
    path.write_bytes(start + header.encode("utf-16-le") + block + array.tobytes())

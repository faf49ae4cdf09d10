"""MP4."""

from pathlib import Path

import av
import numpy as np

from .arrays import check_claim
from .image import Image
from .opening import Opening


def read(path: Path, opening: Opening) -> Image:
    with path.open("rb") as file, av.open(file, "r", format="mp4") as container:
        stream = container.streams.video[0]
        codec = stream.codec_context
        codec.thread_type = "AUTO"
        # Headers need not state the number of frames, but there is a packet for each.
        count = sum(packet.size > 0 for packet in container.demux(stream))
        if count < stream.frames:
            raise ValueError("It is cut short or damaged: some of its frames are missing.")
        shape = (count, codec.height, codec.width, 3)
        check_claim(shape, np.uint8, in_memory=True)
        data, shown, turns = np.empty(shape, np.uint8), 0, 0
        container.seek(0)
        for frame in container.decode(stream):
            data[shown] = frame.to_ndarray(format="rgb24")
            shown, turns = shown + 1, round(frame.rotation / 90)
        interval = float(1 / stream.average_rate) if stream.average_rate else None
    return Image(np.rot90(data[:shown], turns, axes=(1, 2)), "TYXS", interval=interval)

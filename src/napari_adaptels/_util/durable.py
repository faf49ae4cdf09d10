"""A zarr store that outlasts a power cut. Import it only where zarr is known to be there."""

import asyncio

from zarr.abc.buffer import Buffer
from zarr.storage import LocalStore

from .atomic import write_bytes


class DurableStore(LocalStore):
    """zarr's own does not flush, so a later file could reach the disk before an earlier one."""

    async def set(self, key: str, value: Buffer) -> None:
        await asyncio.to_thread(write_bytes, self.root / key, value.as_numpy_array().data)

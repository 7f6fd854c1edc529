"""Where the reconstruction and tile jobs run: here, or on a Ray cluster. A job may be run twice."""

import logging
import os
from collections.abc import Callable, Sequence
from typing import Any

from roadsight.errors import InputError, needs_extra


class Local:
    batch = 12  # frames between two writes of a tile
    shares_memory = True

    def map[T](self, job: Callable[..., T], arguments: Sequence[Sequence[Any]]) -> list[T]:
        return [job(*own) for own in arguments]


class OnRay(Local):
    shares_memory = False

    def __init__(self, address: str) -> None:
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        with needs_extra("ray"):
            import ray

        try:
            ray.init(address, ignore_reinit_error=True, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, ValueError) as error:
            raise InputError(f"there is no Ray cluster at {address} ({str(error).splitlines()[0]})") from None
        self._ray, self.batch = ray, max(Local.batch, 4 * int(ray.cluster_resources().get("CPU", 1)))

    def map[T](self, job: Callable[..., T], arguments: Sequence[Sequence[Any]]) -> list[T]:
        remote = self._ray.remote(max_retries=5)(job)  # a job whose worker dies is run again
        return self._ray.get([remote.remote(*own) for own in arguments])

import os
import signal
import threading
import time

import numpy as np
import psutil
import pytest

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
ray = pytest.importorskip("ray")

from roadsight.edge.export import voxels
from roadsight.edge.runners import OnRay


def test_ray_gives_the_same_map_though_a_worker_is_killed(mapped, passes, whole_map):
    cluster = ray.init(num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1", object_store_memory=10**8)
    killed = []

    def kill_one():
        deadline = time.monotonic() + 60
        while not killed and time.monotonic() < deadline:
            for child in psutil.Process().children(recursive=True):
                if not killed and child.is_running() and "ray::reconstruct" in " ".join(child.cmdline()):
                    child.send_signal(signal.SIGKILL)
                    killed.append(child.pid)
            time.sleep(0.05)

    try:
        (killer := threading.Thread(target=kill_one)).start()
        mapper = mapped(sum(passes, []), runner=OnRay(cluster.address_info["address"]))
        killer.join()
    finally:
        ray.shutdown()
    assert killed
    assert np.array_equal(*(np.concatenate(list(voxels(own.ledger, 0)[1])) for own in (mapper, whole_map)))

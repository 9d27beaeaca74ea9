"""Starts a real Ray cluster on loopback, with a head that does no work and two worker nodes."""

import os
import secrets
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from unittest.mock import patch

LOOPBACK = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this is what keeps Ray to 127.0.0.1
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_AUTH_MODE": "token",
}


@contextmanager
def local_cluster(store_bytes=300 * 2**20):
    own = {"RAY_AUTH_TOKEN": secrets.token_hex(16)}
    with TemporaryDirectory() as folder, patch.dict(os.environ, LOOPBACK | own, RAY_TMPDIR=folder):
        from ray._private.node import Node
        from ray.cluster_utils import Cluster

        node = {"node_ip_address": "127.0.0.1", "object_store_memory": store_bytes}
        quick = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 1_000}
        cluster = Cluster()
        try:
            # Even with reporting off, the dashboard's process asks the clouds' metadata services where it runs.
            with patch.object(Node, "start_api_server"):
                cluster.add_node(num_cpus=0, no_monitor=True, _system_config=quick, **node)
            for _ in range(2):
                cluster.add_node(num_cpus=1, **node)
            yield cluster
        finally:
            cluster.shutdown()

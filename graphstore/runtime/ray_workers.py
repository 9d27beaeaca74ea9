# TRANSITION: callers use graphstore.runtime.workers.open_workers, and this file goes.
from graphstore.runtime.workers import open_workers

connected = open_workers

"""Sets a process up for training on the CPU."""

import os

import numpy as np
import torch

_MAX_THREADS = 8
_KEPT_BYTES = 30 << 20


def prepare_cpu(threads: int) -> None:
    """Use that many threads, or with 0 half of the cores, and keep freed memory for reuse."""
    torch.set_num_threads(threads or min(max(len(os.sched_getaffinity(0)) // 2, 1), _MAX_THREADS))
    # Freeing a large block raises glibc's mmap threshold, up to 32 MB (see mallopt(3)). Otherwise
    # each minibatch gets new pages from the kernel, and the page faults take a third of an update.
    np.empty(_KEPT_BYTES, np.uint8)

"""An allocator in Python, which keeps NumPy's arrays."""

import numpy as np


class Arrays:
    def __init__(self, on_allocate=lambda request: None):
        self.live, self.requests, self.on_allocate = {}, [], on_allocate

    def allocate(self, request):
        self.on_allocate(request)
        block = np.empty(request.bytes + request.alignment, np.uint8)
        address = block.ctypes.data + -block.ctypes.data % request.alignment
        self.live[address] = block, request
        self.requests.append(request)
        return address

    def deallocate(self, address, request):
        assert self.live.pop(address)[1] == request

"""Add two tensors on the GPU with the ggml library that llama-cpp-python loads. This needs no model."""

import ctypes
from typing import Any

import llama_cpp  # type: ignore[import-not-found]

POINTER, SIZE = ctypes.c_void_p, ctypes.c_size_t
F32 = 0


class Parameters(ctypes.Structure):
    _fields_ = (("mem_size", SIZE), ("mem_buffer", POINTER), ("no_alloc", ctypes.c_bool))


def call(name: str, *arguments: Any) -> ctypes.c_void_p:
    function = llama_cpp.llama_cpp._lib[f"ggml_{name}"]
    function.restype = POINTER
    return POINTER(function(*arguments))


llama_cpp.llama_backend_init()
assert llama_cpp.llama_supports_gpu_offload(), "llama.cpp finds no GPU"
backend = call("backend_init_best")
# A build with RPC support claims that it can offload even without a GPU. Device type 0 is the CPU.
device_type = call("backend_dev_type", call("backend_get_device", backend))
assert ctypes.c_int(device_type.value or 0).value, "llama.cpp fell back to the CPU"
context = call("init", Parameters(16 << 20, None, True))
x = call("new_tensor_1d", context, F32, ctypes.c_int64(8))
total = call("add", context, x, x)
graph = call("new_graph", context)
call("build_forward_expand", graph, total)
assert call("backend_alloc_ctx_tensors", context, backend), "llama.cpp cannot allocate GPU memory"
values = (ctypes.c_float * 8)(*range(8))
call("backend_tensor_set", x, values, SIZE(0), SIZE(32))
call("backend_graph_compute", backend, graph)
call("backend_tensor_get", total, values, SIZE(0), SIZE(32))
assert list(values) == list(range(0, 16, 2)), "llama.cpp computed a wrong result"

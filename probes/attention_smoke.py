"""Runs each installed attention back end forwards and backwards against plain fp32 math.

Arguments: the GPU's number, then the back ends to try. It reports in the lines that
src/gather/probe/report_lines.cpp reads.
"""

from __future__ import annotations

import sys

if sys.path and not sys.path[0]:
    del sys.path[0]  # A folder called flash_attn in a checkout must not stand in for the package.

import importlib
import json
import time
from typing import Any, Callable

import torch

# Half precision has 11 bits, and these results are of order one.
TOLERANCE = 0.01
SHAPE = (2, 203, 4, 64)  # Batch, length, heads, dimension. No tile size divides the length.
# How back ends decline a GPU or input that they were never meant for.
DECLINED = ("No available kernel", "No operator found", "No viable backend", "No execution plans")
# xformers finds no operator either where its own library did not load, and then adds this.
NOT_LOADED = "wasn't build with CUDA support"
# FlashAttention 4 runs forwards on GPUs for which it has no backward pass.
NO_BACKWARD = "Unsupported compute capability"

Attention = Callable[[Any, Any, Any], Any]


def say(**line: object) -> None:
    print("\nwhlfit " + json.dumps(line), flush=True)


def plain(q: Any, k: Any, v: Any) -> Any:
    scores = torch.einsum("bqhd,bkhd->bhqk", q, k) / SHAPE[3] ** 0.5
    future = torch.ones(SHAPE[1], SHAPE[1], dtype=torch.bool, device=q.device).triu(1)
    return torch.einsum("bhqk,bkhd->bqhd", scores.masked_fill(future, -torch.inf).softmax(-1), v)


def flash(module: str) -> Attention:
    function = importlib.import_module(module).flash_attn_func

    def run(q: Any, k: Any, v: Any) -> Any:
        result = function(q, k, v, causal=True)
        return result[0] if isinstance(result, tuple) else result

    return run


def xformers() -> Attention:
    ops = importlib.import_module("xformers.ops")
    return lambda q, k, v: ops.memory_efficient_attention(q, k, v, ops.LowerTriangularMask())


def built_in(wanted: str) -> Attention:
    switches = torch.backends.cuda
    if not hasattr(switches, f"enable_{wanted}_sdp") or torch.__version__.startswith("1."):
        raise RuntimeError(f"{DECLINED[0]} in this torch")

    def run(*inputs: Any) -> Any:
        for name in ("flash", "mem_efficient", "cudnn", "math"):
            if hasattr(switches, f"enable_{name}_sdp"):
                getattr(switches, f"enable_{name}_sdp")(name == wanted)
        heads_first = (tensor.transpose(1, 2) for tensor in inputs)
        result = torch.nn.functional.scaled_dot_product_attention(*heads_first, is_causal=True)
        return result.transpose(1, 2)

    return run


BACK_ENDS: dict[str, Callable[[], Attention]] = {
    "flash-attn": lambda: flash("flash_attn"),
    "flash-attn-3": lambda: flash("flash_attn_interface"),
    "flash-attn-4": lambda: flash("flash_attn.cute"),
    "xformers": xformers,
    "torch-math": lambda: built_in("math"),
    "torch-flash": lambda: built_in("flash"),
    "torch-efficient": lambda: built_in("mem_efficient"),
    "torch-cudnn": lambda: built_in("cudnn"),
}


def outputs(attention: Attention, dtype: Any) -> list[Any]:
    generator = torch.Generator().manual_seed(0)
    *inputs, upstream = (
        torch.randn(SHAPE, generator=generator).half().to("cuda", dtype) for _ in range(4)
    )
    result = attention(*(tensor.requires_grad_() for tensor in inputs))
    try:
        result.backward(upstream)
    except AssertionError as error:
        if NO_BACKWARD not in str(error):
            raise
        return [result.detach().float()]
    return [tensor.float() for tensor in (result.detach(), *(tensor.grad for tensor in inputs))]


def test(name: str) -> None:
    say(begin=name)
    try:
        expected = outputs(plain, torch.float32)
        started = time.perf_counter()
        actual = outputs(BACK_ENDS[name](), torch.float16)
        gaps = [(a - b).abs().nan_to_num(1e30).max().item() for a, b in zip(actual, expected)]
    except Exception as error:
        declined = any(words in str(error) for words in DECLINED) and NOT_LOADED not in str(error)
        say(end="skipped" if declined else "failed", detail=f"{type(error).__name__}: {error}")
        return
    elapsed = 1000 * (time.perf_counter() - started)
    detail = "" if len(actual) == len(expected) else "forwards only"
    say(
        end="measured",
        largest_error=max(gaps),
        tolerance=TOLERANCE,
        milliseconds=elapsed,
        detail=detail,
    )


torch.cuda.set_device(int(sys.argv[1]))
for back_end in sys.argv[2:]:
    test(back_end)

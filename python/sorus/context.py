"""Process-wide settings: the device, the execution mode and the number of threads."""

from __future__ import annotations

from collections.abc import Callable
from operator import index
from typing import Any, NamedTuple

from sorus import _core
from sorus._missing import nearest
from sorus.errors import error, warn

__all__ = [
    "COMPATIBLE",
    "GRAPH_MODE",
    "LAX",
    "PYNATIVE_MODE",
    "STRICT",
    "get_context",
    "get_current_device",
    "set_context",
    "set_device",
]

GRAPH_MODE, PYNATIVE_MODE = 0, 1
STRICT, COMPATIBLE, LAX = 0, 1, 2  # the values of jit_syntax_level

# Keys that tune only MindSpore's compiler, memory pool, dumps or Ascend hardware, with their
# defaults. They are remembered for `get_context`, and have no other effect.
NO_EFFECT: dict[str, Any] = {
    "aoe_config": {},
    "aoe_tune_mode": "",
    "ascend_config": {},
    "auto_tune_mode": "NO_TUNE",
    "check_bprop": False,
    "compile_cache_path": "",
    "debug_level": 0,
    "deterministic": "OFF",  # runs always repeat
    "disable_format_transform": False,
    "enable_auto_mixed_precision": False,
    "enable_compile_cache": None,
    "enable_dump": False,
    "enable_graph_kernel": False,
    "enable_profiling": False,
    "enable_reduce_precision": True,
    "enable_sparse": False,
    "env_config_path": "",
    "exec_order": "bfs",
    "gpu_config": {},
    "graph_kernel_flags": "",
    "infer_boost": "off",
    "inter_op_parallel_num": 0,
    "jit_config": {},
    "jit_level": "",
    "jit_syntax_level": LAX,
    "max_call_depth": 1000,
    "max_device_memory": 1024.0,
    "memory_offload": "OFF",
    "memory_optimize_level": 0,
    "mempool_block_size": 1.0,
    "op_timeout": 900,
    "print_file_path": "",
    "profiling_options": "training_trace",
    "pynative_synchronize": False,
    "reserve_class_name_in_scope": True,
    "save_dump_path": ".",
    "save_graphs": 0,
    "save_graphs_path": ".",
    "support_binary": False,
    "variable_memory_max_size": "0",
}

_settings: dict[str, Any] = {
    "mode": PYNATIVE_MODE,
    "device_target": "CPU",
    "device_id": 0,
    "grad_for_scalar": False,
    "precompile_only": False,
    **NO_EFFECT,
}
_KEYS = (*_settings, "runtime_num_threads")


class DeviceInfo(NamedTuple):
    device_target: str
    device_id: int


def set_context(**kwargs: Any) -> None:
    """Set `mode`, `device_target`, `device_id` or `runtime_num_threads`.

    If any key or value is refused, nothing changes.
    """
    for key in kwargs:
        _check_key("set_context", key)
    changes = {key: _CHECKS.get(key, _as_given)(key, value) for key, value in kwargs.items()}
    if "device_target" in changes or "device_id" in changes:
        wanted = _settings | changes
        changes["device_target"] = _use_device(wanted["device_target"], wanted["device_id"])
    if threads := changes.pop("runtime_num_threads", 0):  # 0 leaves the choice to us
        # Programs written for large servers ask for dozens; spare threads would only spin.
        _core.set_thread_count(min(threads, _core.usable_processors()))
    _settings.update(changes)


def get_context(attr_key: str) -> Any:
    """Return the value of one of `set_context`'s keys."""
    _check_key("get_context", attr_key)
    return _core.thread_count() if attr_key == "runtime_num_threads" else _settings[attr_key]


def set_device(device_target: str, device_id: int | None = None) -> None:
    """Choose where new tensors live and work runs: "CPU" or "GPU"."""
    set_context(device_target=device_target, device_id=0 if device_id is None else device_id)


def get_current_device() -> DeviceInfo:
    """Return the kind and the number of the device that does the work."""
    return DeviceInfo(_settings["device_target"], _settings["device_id"])


def _use_device(target: str, device_id: int) -> str:
    """Switch the engine to a device, and return the kind that it really uses."""
    if target == "GPU":
        _core.use_gpu(device_id)
        return target
    if target != "CPU":
        warn(
            f"The device {target} was requested, but Sorus does not drive it. The CPU is used.",
            fix='write device_target="CPU".',
        )
    _core.use_cpu()
    return "CPU"


def _check_key(function: str, key: str) -> None:
    if key not in _KEYS:
        close = nearest(str(key), _KEYS, 1)
        fix = f"write {close[0]}." if close else f"remove it; the keys that act are {_MAIN_KEYS}."
        raise error(ValueError, f"{function} has no key {key!r}.", fix=fix)


_MAIN_KEYS = "mode, device_target, device_id and runtime_num_threads"


def _as_given(key: str, value: Any) -> Any:
    return value


def _only_off(key: str, value: Any) -> bool:
    if value:
        raise error(ValueError, f"Sorus does not implement {key}={value!r}.", fix="remove it.")
    return False


def _integer_up_to(highest: int, fix: str) -> Callable[[str, Any], int]:
    def check(key: str, value: Any) -> int:
        if not hasattr(value, "__index__"):
            raise error(TypeError, f"{key} must be an int, not {value!r}.", fix=fix)
        if not 0 <= index(value) <= highest:
            raise error(ValueError, f"{key} is {value}, outside 0 to {highest}.", fix=fix)
        return index(value)

    return check


def _device_target(key: str, value: Any) -> str:
    for target in ("CPU", "GPU", "Ascend", "Davinci"):
        if isinstance(value, str) and value.lower() == target.lower():
            return target
    raise error(ValueError, f"{key} cannot be {value!r}.", fix='use "CPU" or "GPU".')


_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "mode": _integer_up_to(1, "use mindspore.GRAPH_MODE or mindspore.PYNATIVE_MODE."),
    "device_target": _device_target,
    "device_id": _integer_up_to(255, "pass the device's number as an int, counting from 0."),
    "grad_for_scalar": _only_off,
    "precompile_only": _only_off,
    "runtime_num_threads": _integer_up_to(2**31 - 1, "pass a number of threads, such as 4."),
}

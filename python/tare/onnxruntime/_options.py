"""The options of sessions and runs. Each is honoured, refused, or cannot change an answer."""

import enum
import threading
import warnings
from dataclasses import dataclass, field
from typing import NoReturn

from tare._session import Options
from tare.onnxruntime import _errors


class GraphOptimizationLevel(enum.IntEnum):
    """The first is tare's `optimize=False`, and the others are all alike."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    """Either way, tare runs one node at a time on all of its threads."""

    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    """It has no effect."""

    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


# ONNX Runtime reads entries whose keys start with these. Any other is the program's own.
_NAMESPACES = ("session.", "optimization.", "mlas.", "ep.")

# They tune its threads, its memory or its checks. Those that end in a dot stand for a family.
_HARMLESS_ENTRIES = (
    "optimization.disable_specified_optimizers",
    "session.allow_released_opsets_only",
    "session.disable_aot_function_inlining",
    "session.disable_double_qdq_remover",
    "session.disable_prepacking",
    "session.dynamic_block_base",
    "session.force_spinning_stop",
    "session.inter_op.",
    "session.intra_op.",
    "session.intra_op_thread_affinities",
    "session.qdqisint8allowed",
    "session.save_model_format",
    "session.strict_shape_type_inference",
    "session.use_device_allocator_for_initializers",
    "session.use_env_allocators",
    "session.use_ort_model_bytes_directly",
    "session.use_ort_model_bytes_for_initializers",
    "session.x64quantprecision",  # It asks for exact sums, and tare's always are.
)
_NO_FOLDED_QDQ = "session.disable_quant_qdq"
_NO_FALLBACK = "session.disable_cpu_ep_fallback"


def _refuse(what: str, advice: str) -> NoReturn:
    raise _errors.NotImplemented(f"tare does not support {what}; {advice}")


@dataclass(slots=True, eq=False, kw_only=True)
class SessionOptions:
    """A session reads them once, when it loads. Setting an unknown one is an error."""

    intra_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL

    # These ask for files that tare does not write, so they give a warning.
    enable_profiling: bool = False
    optimized_model_filepath: str = ""

    # These have no effect.
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    inter_op_num_threads: int = 0
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    profile_file_prefix: str = "onnxruntime_profile_"
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True

    _entries: dict[str, str] = field(default_factory=dict, init=False)
    _fixed_sizes: dict[str, int] = field(default_factory=dict, init=False)

    def add_session_config_entry(self, key: str, value: str, /) -> None:
        """Refuses an entry that may change answers, unless its value turns it off."""
        if key.startswith(_NAMESPACES) and not (
            value == "0"
            or key.startswith(_HARMLESS_ENTRIES)
            or key in (_NO_FOLDED_QDQ, _NO_FALLBACK)
            or (key, value) == ("session.load_model_format", "ONNX")
        ):
            _refuse(f"the entry {key}={value}", "it may change the answers, so leave it out")
        self._entries[key] = value

    def get_session_config_entry(self, key: str, /) -> str:
        """Gives the value that was added."""
        return _entry(self._entries, key)

    def add_free_dimension_override_by_name(self, name: str, size: int, /) -> None:
        """Fixes the size of every axis of that name, in the model's inputs and outputs."""
        self._fixed_sizes[name] = size

    def add_free_dimension_override_by_denotation(self, *_: object) -> NoReturn:
        """Is refused."""
        _refuse("the denotations of axes", "use add_free_dimension_override_by_name")

    def add_initializer(self, *_: object) -> NoReturn:
        """Is refused."""
        _refuse("weights from outside the model", "save them in it, or feed them as inputs")

    add_external_initializers = add_initializer
    add_external_initializers_from_files_in_memory = add_initializer

    def register_custom_ops_library(self, *_: object) -> NoReturn:
        """Is refused."""
        _refuse("ONNX Runtime's libraries of operators", "load its own with tare.load_plugin")

    def has_providers(self) -> bool:
        """Is false, since providers are given to the session."""
        return False


def session_keywords(options: SessionOptions) -> Options:
    """Gives the keywords for `tare.Session`."""
    if options.enable_profiling:
        warnings.warn("tare writes no profile; use `tare bench --profile --trace`", stacklevel=4)
    if options.optimized_model_filepath:
        warnings.warn(f"tare does not write {options.optimized_model_filepath}", stacklevel=4)
    return {
        "threads": max(options.intra_op_num_threads, 0),
        "optimize": options.graph_optimization_level != GraphOptimizationLevel.ORT_DISABLE_ALL
        and options._entries.get(_NO_FOLDED_QDQ) != "1",
    }


def forbids_fallback(options: SessionOptions) -> bool:
    """Says whether a node that has to run on the CPU is an error."""
    return options._entries.get(_NO_FALLBACK) == "1"


@dataclass(slots=True, eq=False, kw_only=True)
class RunOptions:
    """Only `terminate` has an effect."""

    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    only_execute_path_to_fetches: bool = False

    _entries: dict[str, str] = field(default_factory=dict, init=False)
    _cancel: threading.Event = field(default_factory=threading.Event, init=False)

    @property
    def terminate(self) -> bool:
        """Set it from any thread, and the runs that have these options stop with `Fail`."""
        return self._cancel.is_set()

    @terminate.setter
    def terminate(self, stops: bool) -> None:
        if stops:
            self._cancel.set()
        else:
            self._cancel.clear()

    def add_run_config_entry(self, key: str, value: str, /) -> None:
        """Keeps it. ONNX Runtime's entries for a run concern only its arenas and streams."""
        self._entries[key] = value

    def get_run_config_entry(self, key: str, /) -> str:
        """Gives the value that was added."""
        return _entry(self._entries, key)

    def add_active_adapter(self, *_: object) -> NoReturn:
        """Is refused."""
        _refuse("LoRA adapters", "feed their weights as inputs")


def _entry(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise RuntimeError(f"the options have no entry called {key}")
    return entries[key]

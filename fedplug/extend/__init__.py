"""What a plugin imports, besides `fedplug` and its `ir`, `types`, `values` and `serialization`."""

from fedplug.compiler import Effects, lower
from fedplug.compiler.builders import call_intrinsic
from fedplug.executors import Closure, LocalExecutor
from fedplug.executors.clients import AtClient, Cohort
from fedplug.executors.draws import Draws, current_draws, next_key
from fedplug.executors.eager import EagerEngine
from fedplug.executors.errors import PayloadError
from fedplug.executors.local import CallContext
from fedplug.executors.travel import Code
from fedplug.extend.pack import Pack
from fedplug.registry import Registry, registry
from fedplug.registry.hooks import API_VERSION, hookimpl
from fedplug.registry.protocols import Backend, Effect, Engine, Handle, Strategy
from fedplug.registry.records import (
    BackendFactory,
    Command,
    CompilerPass,
    Export,
    Implementation,
    IntrinsicDefinition,
    Kernel,
    Lowering,
    StrategyFactory,
    Syntax,
)
from fedplug.registry.staging import CannotStageError, LockstepStager, StagedSequence, Stager
from fedplug.runtime.strategies import in_dry_run, make_strategy
from fedplug.support.files import remove_partial_files, written_whole
from fedplug.support.stopping import Interruptible, check_stop, interruptibly, stopping_on_exit
from fedplug.tracing.arguments import Body
from fedplug.tracing.computation import Polymorphic
from fedplug.tracing.context import entering
from fedplug.tracing.decorating import decorate
from fedplug.tracing.intrinsics import IntrinsicFunction
from fedplug.tracing.values import coerce, current_trace

__all__ = [
    "API_VERSION",
    "AtClient",
    "Backend",
    "BackendFactory",
    "Body",
    "CallContext",
    "CannotStageError",
    "Closure",
    "Code",
    "Cohort",
    "Command",
    "CompilerPass",
    "Draws",
    "EagerEngine",
    "Effect",
    "Effects",
    "Engine",
    "Export",
    "Handle",
    "Implementation",
    "Interruptible",
    "IntrinsicDefinition",
    "IntrinsicFunction",
    "Kernel",
    "LocalExecutor",
    "LockstepStager",
    "Lowering",
    "Pack",
    "PayloadError",
    "Polymorphic",
    "Registry",
    "StagedSequence",
    "Stager",
    "Strategy",
    "StrategyFactory",
    "Syntax",
    "call_intrinsic",
    "check_stop",
    "coerce",
    "current_draws",
    "current_trace",
    "decorate",
    "entering",
    "hookimpl",
    "in_dry_run",
    "interruptibly",
    "lower",
    "make_strategy",
    "next_key",
    "registry",
    "remove_partial_files",
    "stopping_on_exit",
    "written_whole",
]

"""Will this checkpoint load into this Burn model? If not, why not, and the fix.

The names in `__all__` are the whole public interface.
"""

from typing import TYPE_CHECKING, Any

from ckpt_tool.core.errors import CkptError

if TYPE_CHECKING:
    from ckpt_tool.api.functions import check, diff, inspect, load, remap, trace, trace_torch

__version__ = "0.1.0"
__all__ = ["CkptError", "check", "diff", "inspect", "load", "remap", "trace", "trace_torch"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        # Loaded on first use, since the command line passes through here on every run.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from ckpt_tool.api import functions

        return getattr(functions, name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]

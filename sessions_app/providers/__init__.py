"""One module for each client whose transcripts are read. A module that defines `PROVIDER` is found by itself."""

from importlib import import_module
from pkgutil import iter_modules

from sessions_app.providers.base import Provider

_modules = [import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)]

PROVIDERS: dict[str, Provider] = {
    module.PROVIDER.name: module.PROVIDER for module in _modules if hasattr(module, "PROVIDER")
}

"""Imports the code that a reference names. It changes the process for good, so it is only for a model's own."""

import ast
import os
import sys
from collections.abc import Sequence
from importlib import import_module, invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from rfreport.libraries import is_installed
from rfreport.readers.code.past import PastTree
from rfreport.readers.code.watching import ReadWatcher
from rfreport.references import CodeReference

_NEVER_AGAIN = ("__main__", "rfreport", "torch", "torchvision", "numpy")  # however these are installed


def import_target(reference: CodeReference, past: PastTree | None, watcher: ReadWatcher) -> ModuleType:
    """The paths in `reference` are absolute."""
    if past:
        _move_to(past)
    file = reference.file
    if file is None:
        _prepare([Path.cwd(), reference.folder], past, watcher)
        return import_module(reference.target)
    watcher.note(file)
    file = file.resolve()
    top = _top_package(file)
    _prepare([file.parent, top.parent, Path.cwd()], past, watcher)
    sys.argv = [str(file)]
    names = [part.replace(".", "_") for part in file.relative_to(top.parent).with_suffix("").parts]
    if names[-1] == "__init__" and top != file:
        names.pop()
    # The outermost is loaded by its path, since its name may also be that of a library or a neighbour.
    if names[0] in (*_NEVER_AGAIN, *sys.stdlib_module_names):
        names[0] += "_"
    _forget(names[0])
    _execute(names[0], top)
    return import_module(".".join(names))


def _top_package(file: Path) -> Path:
    """The outermost package around a file, or the file. Its relative imports may show one that has no `__init__.py`."""
    tree = ast.parse(file.read_bytes(), str(file))
    depth = max((node.level for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)), default=0)
    top = file
    for level, folder in enumerate(file.parents[:-1]):
        if level >= depth and not (folder / "__init__.py").is_file():
            break
        top = folder
    return top


def _execute(name: str, path: Path) -> None:
    file = path / "__init__.py" if path.is_dir() else path
    spec = _spec_at(name, file) if file.is_file() else _namespace(name, [str(path)])
    module = sys.modules[name] = module_from_spec(spec)
    if file.is_file() and spec.loader:
        spec.loader.exec_module(module)


def _spec_at(name: str, file: Path) -> ModuleSpec:
    spec = spec_from_file_location(name, file)
    if spec is None or not file.is_file():
        raise ModuleNotFoundError(f"No module named {name!r}", name=name)
    return spec


def _namespace(name: str, folders: list[str]) -> ModuleSpec:
    spec = ModuleSpec(name, None, is_package=True)
    spec.submodule_search_locations = folders
    return spec


def _move_to(past: PastTree) -> None:
    # A folder that the revision lacks stays: it may hold an editable install's links, which `_ProjectFinder` follows.
    sys.path[:] = [past.then(entry) if Path(past.then(entry)).exists() else entry for entry in sys.path]
    if listed := os.environ.get("PYTHONPATH"):
        os.environ["PYTHONPATH"] = os.pathsep.join(map(past.then, listed.split(os.pathsep)))
    folder = Path(past.then(str(Path.cwd())))
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    os.environ["PWD"] = str(folder)


def _prepare(folders: list[Path], past: PastTree | None, watcher: ReadWatcher) -> None:
    """Put the folders first on the search path, and see that each module of the project is read from its source."""
    sys.path[:0] = dict.fromkeys(map(str, folders))
    sys.argv = sys.argv[:1]
    sys.dont_write_bytecode = True
    sys.path_importer_cache.clear()
    invalidate_caches()
    hiding = {file.stem for folder in folders for file in folder.glob("*.py")}
    hiding.update(file.parent.name for folder in folders for file in folder.glob("*/__init__.py"))
    for name in hiding.union(_projects_modules()).difference(_NEVER_AGAIN):
        if name not in sys.stdlib_module_names:
            _forget(name)
    sys.meta_path.insert(0, _ProjectFinder(past, watcher))
    from_cache = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        # A .pyc passes for current after an edit that keeps the file's size and second.
        if is_installed(loader.path):
            return from_cache(loader, name)
        return compile(loader.get_data(loader.path), loader.path, "exec", dont_inherit=True)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign,assignment]


def _projects_modules() -> set[str]:
    """Those that a notebook or a script had imported before it called rfreport, by their top-level names."""
    names = set()
    for name, module in list(sys.modules.items()):
        spec = getattr(module, "__dict__", {}).get("__spec__") if "." not in name else None
        if spec and not all(map(is_installed, _locations(spec))):
            names.add(name)
    return names


def _locations(spec: ModuleSpec) -> list[str]:
    return [spec.origin] if spec.has_location and spec.origin else list(spec.submodule_search_locations or ())


def _forget(package: str) -> None:
    if package in sys.modules:
        for name in [name for name in sys.modules if name.partition(".")[0] == package]:
            del sys.modules[name]


class _ProjectFinder:
    """Asks the other finders, notes where a module was looked for, and turns today's files into the revision's."""

    def __init__(self, past: PastTree | None, watcher: ReadWatcher) -> None:
        self._past = past
        self._watcher = watcher

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        finders = [it for it in sys.meta_path if it is not self and hasattr(it, "find_spec")]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        folders = [folder or "." for folder in (sys.path if path is None else path)]
        if self._past:
            folders = [self._past.then(folder) for folder in folders]
            spec = self._as_it_was(self._past, name, spec, folders)
        for folder in folders:  # a file that appears in one of these would be imported instead
            stem = Path(folder, name.rpartition(".")[2])
            self._watcher.note(f"{stem}.py")
            self._watcher.note(stem / "__init__.py")
        if spec and spec.has_location:
            self._watcher.note(spec.origin)
        is_top_level = path is None
        if spec and is_top_level and self._past and not all(map(self._past.is_copied, _locations(spec))):
            self._watcher.packages.add(name)
        return spec

    def _as_it_was(self, past: PastTree, name: str, spec: ModuleSpec | None, folders: list[str]) -> ModuleSpec | None:
        if spec is None:
            return PathFinder.find_spec(name, folders)  # it may have been removed since
        if not any(map(past.is_todays, _locations(spec))):
            return spec
        if spec.has_location and spec.origin:
            return PathFinder.find_spec(name, folders) or _spec_at(name, Path(past.then(spec.origin)))
        return _namespace(name, [past.then(folder) for folder in _locations(spec)])

"""Models that are named as Python code. The code runs in a process of its own, where the PyTorch reader reads it."""

import pickle
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from msgspec.structs import asdict, replace

from rfreport.errors import InputError, UnavailableError
from rfreport.files import note_read
from rfreport.readers.code.child import ModelOrder, RemoteFunction
from rfreport.readers.code.past import past_tree_of
from rfreport.readers.code.process import ModelProcess
from rfreport.readers.model import Model
from rfreport.readers.packages import imported
from rfreport.references import CodeReference, require_consent


def open_code(reference: CodeReference, args: dict[str, Any], origin: Path, read: Callable[[Any], Model]) -> Model:
    """`origin` is the folder of the config that was opened, which tells whether this is the old side of a diff.

    `read` makes a Model of a module. It is sent to the code's process, so it must be one that can be pickled.
    """
    require_consent(reference)
    past = past_tree_of(origin)
    if reference.file:
        note_read(reference.file)
        if not reference.file.is_file():
            raise UnavailableError(f"there is no file `{reference.file}`; check the path", reference.where)
        if past and past.is_todays(str(reference.file)):
            remedy = "which would be read as it is today; use a relative path"
            raise InputError(f"`{reference}` is an absolute path, {remedy}", reference.where)
    try:
        pickle.dumps(args)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise InputError(f"`args` cannot be sent to the code ({error}); make the module, and analyse that") from None
    imported("torch")
    order = ModelOrder(reference._replace(folder=reference.folder.absolute()), args, past, read)
    process = ModelProcess(order)

    def ask(message: Any) -> Any:
        try:
            return process.ask(message)
        except InputError as error:
            raise type(error)(error.message, error.where and error.where.from_here()) from None

    def remote(function: str) -> Callable[..., Any]:
        return cache(lambda *arguments: ask((function, arguments)))

    model: Model = ask(order)
    return replace(model, **{key: remote(key) for key, it in asdict(model).items() if isinstance(it, RemoteFunction)})

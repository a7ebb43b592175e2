"""Options that come from a table, for Typer, which reads only a function's signature."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

Command = Callable[..., None]


def with_options(table: dict[str, tuple[Any, Any]], first: bool = False) -> Callable[[Command], Command]:
    """Puts a (type, Option) for each name in place of a command's `**` parameter. Each defaults to None.

    They go last or, with `first`, right after the first parameter.
    """

    def change(command: Command) -> Command:
        own = [one for one in inspect.signature(command).parameters.values() if one.kind != one.VAR_KEYWORD]
        added = [
            inspect.Parameter(name, own[-1].kind, default=None, annotation=Annotated[kind | None, option])
            for name, (kind, option) in table.items()
        ]
        parameters = [own[0], *added, *own[1:]] if first else own + added
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return change

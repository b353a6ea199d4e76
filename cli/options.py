"""Generates a command's options from the settings class, so that each is declared once."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from pydantic.fields import FieldInfo

from ..settings.run import Settings


def _iterate_types(annotation: Any) -> Iterator[Any]:
    yield annotation
    if get_origin(annotation) is not Literal:
        for inner in get_args(annotation):
            yield from _iterate_types(inner)


def _build_parameter(name: str, field: FieldInfo) -> inspect.Parameter:
    types, flag, help_text = list(_iterate_types(field.annotation)), name.replace("_", "-"), field.description or ""
    if bool in types:
        option_type, option = bool | None, typer.Option(f"--{flag}/--no-{flag}", help=help_text, show_default=False)
    else:
        choices = [choice for each in types if get_origin(each) is Literal for choice in get_args(each)]
        metavar = "|".join(choices) or ("N" if int in types else "X" if float in types else "TEXT")
        help_text += f" Default: {field.default}." if not field.is_required() and field.default else ""
        option_type = list[str] | None if get_origin(types[0]) in (tuple, dict) else str | None
        option = typer.Option(f"--{flag}", help=help_text, metavar=metavar, show_default=False)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[option_type, option]
    )


def add_settings_options[F: Callable[..., None]](names: Iterable[str] | None = None) -> Callable[[F], F]:
    """Replace the command's **options by one option per setting. Values reach `Settings` as unparsed strings."""
    fields = {field.alias or key: field for key, field in Settings.model_fields.items() if field.description}

    def decorate(command: F) -> F:
        parameters = [each for each in inspect.signature(command).parameters.values() if each.kind != each.VAR_KEYWORD]
        parameters += [
            _build_parameter(name, field) for name, field in fields.items() if names is None or name in names
        ]
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in parameters}
        return command

    return decorate

"""Training settings as frozen dataclasses: checked values, and named recipes that users amend."""

import json
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, TypeVar, get_args

from bindkit.errors import BindkitError, input_error, match_name

AnySettings = TypeVar("AnySettings")


def check_fields(settings: Any) -> None:
    """A field's default gives its type, and `metadata["range"]` its bounds. Lists of names may be `"a,b"`."""
    for field in fields(settings):
        value, kind = getattr(settings, field.name), type(field.default)
        if kind is tuple:
            names = value.split(",") if isinstance(value, str) else value
            wanted, is_valid = "a list of names", isinstance(names, list | tuple)
            object.__setattr__(settings, field.name, tuple(str(name).strip() for name in names) if is_valid else value)
        elif choices := get_args(field.type):
            wanted, is_valid = " or ".join(choices), value in choices
        elif kind is bool:
            wanted, is_valid = "true or false", isinstance(value, bool)
        else:
            low, high = field.metadata.get("range", (0, 2**40))
            wanted = f"a {'whole ' * (kind is int)}number from {low} to {high}"
            value = value.item() if hasattr(value, "item") else value  # A NumPy scalar.
            is_valid = isinstance(value, int | kind) and low <= value <= high
            object.__setattr__(settings, field.name, value)
        if not is_valid:
            raise BindkitError(f"{field.name} must be {wanted}, not {value!r}")


def choose(recipes: Mapping[str, AnySettings], recipe: str, changes: Mapping[str, Any]) -> AnySettings:
    """A recipe with changes. A change of None is no change."""
    base: Any = recipes[match_name(str(recipe), recipes, "recipe")]
    names = [field.name for field in fields(base)]
    return replace(
        base, **{match_name(name, names, "setting"): own for name, own in changes.items() if own is not None}
    )


def given_settings(kind: type, options: Mapping[str, Any], path: str | None = None) -> dict[str, Any]:
    """The recipe and settings in a JSON file such as `tune` writes, overridden by a command's options."""
    try:
        stored = dict(json.loads(Path(path).read_bytes()).items()) if path else {}
    except (ValueError, AttributeError) as error:
        raise input_error(path, f"settings must be one JSON object ({error})") from None
    names = ["recipe", *(field.name for field in fields(kind))]
    return stored | {name: options[name] for name in names if options.get(name) is not None}

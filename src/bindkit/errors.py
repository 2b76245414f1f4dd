"""The one exception that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec


class BindkitError(ValueError):
    """A fault in the user's input or request. The message names the cause and the remedy."""


def input_error(source: object, problem: str, line: int | None = None) -> BindkitError:
    place = f"{source}, line {line}" if line else source
    return BindkitError(f"{place}: {problem}")


def match_name(wanted: str, known: Iterable[str], kind: str) -> str:
    """The known name that `wanted` means. Case is ignored when that is unambiguous."""
    names = list(dict.fromkeys(known))
    if wanted in names:
        return wanted
    alike = [name for name in names if name.casefold() == wanted.casefold()]
    if len(alike) == 1:
        return alike[0]
    if alike:
        raise BindkitError(f"the {kind} {wanted!r} could be {' or '.join(alike)}; give its exact case")
    folded = {name.casefold(): name for name in names}
    near = [folded[name] for name in get_close_matches(wanted.casefold(), folded)]
    hint = f"did you mean {', '.join(near)}?" if near else f"known ones include {', '.join(names[:8])}"
    raise BindkitError(f"there is no {kind} named {wanted!r}; {hint}")


def split_names(names: str | Iterable[str]) -> list[str]:
    """From `"a,b"`, `["a", "b"]` or a mix, without repeats."""
    items = [names] if isinstance(names, str) else names
    return list(dict.fromkeys(name.strip() for item in items for name in str(item).split(",") if name.strip()))


def require(module: str, extra: str, purpose: str) -> None:
    if find_spec(module) is None:
        raise BindkitError(
            f"{purpose} needs {module}; install the extra, in bindkit's folder: pip install '.[{extra}]'"
        )

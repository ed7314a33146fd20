"""Checks request bodies against the types of a provider's own SDK, more strictly than the SDK does.

The argument is a JSON file, {"type": "module:Name", "bodies": [...]}. Prints a JSON list of what is wrong with each.
Unknown fields, unknown enum values and coercions, all of which SDKs let through, count as wrong.
"""

import importlib
import json
import sys
import types
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired, Required, Union, get_args, get_origin

from pydantic import BaseModel
from typing_extensions import get_type_hints, is_typeddict

# Generated SDKs add these to their unions so that nothing is ever refused.
CATCH_ALLS = ("Unknown", "Unrecognized", "Unset")


def faults(value, kind, path):
    origin, args = get_origin(kind), get_args(kind)
    if kind in (Any, object):
        return []
    if hasattr(kind, "__value__"):
        return faults(value, origin.__value__[args] if args else kind.__value__, path)
    if origin in (Annotated, Required, NotRequired):
        return faults(value, args[0], path)
    if origin in (Union, types.UnionType):
        options = [option for option in args if not getattr(option, "__name__", "").startswith(CATCH_ALLS)]
        return min((faults(value, option, path) for option in options), key=distance)
    if origin is Literal:
        matches = any(type(value) is type(option) and value == option for option in args)
        return [] if matches else [f"{path}: {value!r} is none of {args}"]
    if is_typeddict(kind) or (isinstance(kind, type) and issubclass(kind, BaseModel)):
        return member_faults(value, members(kind), path)
    if origin and issubclass(origin, Mapping) and isinstance(value, dict):
        return [fault for name, item in value.items() for fault in faults(item, args[1], f"{path}.{name}")]
    if origin and issubclass(origin, Iterable) and not issubclass(origin, Mapping) and isinstance(value, list):
        return [fault for at, item in enumerate(value) for fault in faults(item, args[0], f"{path}[{at}]")]
    if type(value) is kind or (kind is float and type(value) is int):
        return []
    return [f"{path}: {value!r:.60} is not {kind}"]


def distance(found):
    """Of a union's options, the one that was meant is the one that fails least, and deepest."""
    return (len(found), -max((len(fault.split(":")[0]) for fault in found), default=0))


def members(kind):
    """The type of each member by its name on the wire, and whether it is required."""
    if is_typeddict(kind):
        hints = get_type_hints(kind, include_extras=True)
        return {name: (hint, get_origin(hint) is Required) for name, hint in hints.items()}
    return {field.alias or name: (field.annotation, field.is_required()) for name, field in kind.model_fields.items()}


def member_faults(value, known, path):
    if not isinstance(value, dict):
        return [f"{path}: {value!r:.60} is not an object"]
    found = [f"{path}.{name}: missing" for name, (_, required) in known.items() if required and name not in value]
    for name, item in value.items():
        found += faults(item, known[name][0], f"{path}.{name}") if name in known else [f"{path}.{name}: unknown"]
    return found


job = json.loads(Path(sys.argv[1]).read_text())
module, name = job["type"].split(":")
expected = getattr(importlib.import_module(module), name)
print(json.dumps([faults(body, expected, "body") for body in job["bodies"]]))

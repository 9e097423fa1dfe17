"""Named tuples of arrays, to and from the flat names under which arrays are stored."""

from typing import Any, TypeVar, get_type_hints

from regulars.store.files import Arrays

Nested = TypeVar("Nested")


def flattened(value: Any, name: str) -> Arrays:
    if not isinstance(value, tuple):
        return {name: value}
    parts = (flattened(part, f"{name}-{field}") for field, part in value._asdict().items())  # type: ignore[attr-defined]
    return {key: array for part in parts for key, array in part.items()}


def restored(kind: type[Nested], arrays: Arrays, name: str) -> Nested:
    def part(field: str, annotation: Any) -> Any:
        return arrays[field] if field in arrays else restored(annotation, arrays, field)

    return kind(*(part(f"{name}-{field}", annotation) for field, annotation in get_type_hints(kind).items()))

"""Chooses, by their headers, the further columns of an order file that may be kept as attributes."""

from collections.abc import Container, Mapping
from dataclasses import replace

from regulars.ingest.mapping.fields import HEADERS, headers_in
from regulars.ingest.mapping.plan import Plan
from regulars.reference.attributes import (
    ATTRIBUTE_FIELDS,
    AttributeColumn,
    Content,
    attribute_name,
    content_of,
    known_field,
)
from regulars.reference.words import fold
from regulars.store.settings import AttributeSettings


def with_attributes(plan: Plan, settings: AttributeSettings, kept_before: Container[str]) -> Plan:
    """The columns' values are checked later, and may yet rule some out."""
    if plan.kind != "orders":
        return plan
    used = {*(plan.preset.headers if plan.preset else ()), *headers_in(plan.columns)}
    refused = {attribute_name(name) for name, header in plan.choices.map.items() if not header}
    of_refused_fields = {usual for name in refused for usual in HEADERS.get(name, ())}
    free = [h for h in plan.header if h not in used and fold(h) not in of_refused_fields and h[0] != "\x00"]
    headers: dict[str, tuple[str, ...]] = {}
    for (field, _), header in sorted((known, h) for h in free if (known := known_field(h))):
        headers[field] = (*headers.get(field, ()), header)
    for header in free:
        if not known_field(header):
            headers.setdefault(attribute_name(header), (header,))
    headers |= {field: found for field, found in plan.columns.items() if field in ATTRIBUTE_FIELDS}

    chosen, attributes = set(map(attribute_name, settings.keep)), {}
    for name, found in headers.items():
        spellings = {name, *map(attribute_name, found)}
        content = Content.CODES if name in chosen else content_of(name)
        if name and content and refused.isdisjoint(spellings) and not any(map(settings.ignores, spellings)):
            attributes[name] = AttributeColumn(found, content, name in kept_before)
    columns = {field: found for field, found in plan.columns.items() if field not in ATTRIBUTE_FIELDS}
    return replace(plan, columns=columns, attributes=attributes)


def without_refusals(mapped: Mapping[str, str], plans: list[Plan]) -> dict[str, str]:
    """The entries of `map` that are about fields. The others say that a further column is not to be kept."""
    names = {attribute_name(header) for plan in plans if plan.kind == "orders" for header in plan.header}
    return {name: header for name, header in mapped.items() if header or attribute_name(name) not in names}

"""A shop's tags and audiences, worked out on the portraits of one build."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import Any, TypeVar

import polars as pl

from regulars.audiences.definitions import BUILT_IN_TAGS, STATES, Audience, Tag
from regulars.audiences.names import plain_name, shown_name, typed_name
from regulars.conditions.evaluation import ConditionInputs, SeriesSource, matches
from regulars.conditions.parsing import KEYWORDS, parse
from regulars.conditions.tree import SQL_FUNCTIONS
from regulars.customers.portraits import DIMENSION_OF, DIMENSIONS
from regulars.errors import RegularsError, require_choice
from regulars.messages import Action, Hint, NoInterface, Option
from regulars.store.database.marketing.audiences import AudienceStore, DefinitionTable

Definition = TypeVar("Definition", Tag, Audience)
# Columns and functions that a new order changes at once.
_RECENCY = {
    *("recency", "last_order_at", "segment", "frequency", "r_score", "due", "orders", "segment_on"),
    *("segment_by", "churn_risk", "p_order_next_90d", "next_order_on"),
}


class TagsAndAudiences:
    """Finds the members of tags and audiences, and saves their definitions.

    The stored definitions are read once, so make a new object after a change.
    """

    def __init__(
        self,
        portraits: ConditionInputs,
        functions: Mapping[str, SeriesSource],
        audience_store: AudienceStore,
        ready_made: Mapping[str, Audience],
    ) -> None:
        self._portraits = portraits
        self._store = audience_store
        self._members: dict[str, pl.Series | None] = {}  # by tag; None while it is being computed
        self._own_tags = {name: Tag(**found) for name, found in audience_store.definitions("tags").items()}
        self._own_audiences = {
            name: Audience(**found) for name, found in audience_store.definitions("audiences").items()
        }
        self._functions, self._ready_made = functions, ready_made

    @cached_property
    def tags(self) -> dict[str, Tag]:
        tags = self._offered(BUILT_IN_TAGS) | self._own_tags
        return {name: tag for name, tag in tags.items() if not tag.is_removed}

    @cached_property
    def audiences(self) -> dict[str, Audience]:
        return self._offered(self._ready_made) | self._own_audiences

    def where(self, expression: str) -> pl.Series:
        """Whether each customer meets the condition."""
        return matches(expression, self.inputs())

    def inputs(self) -> ConditionInputs:
        """All that a condition on customers may read."""
        return replace(self._tag_inputs(), functions=self._functions)

    def audience(self, name: str) -> Audience:
        require_choice("audience", plain_name(name), self.audiences)
        return self.audiences[plain_name(name)]

    def is_about_recency(self, *expressions: str | None) -> bool:
        """Whether valid conditions, or the tags in them, ask when or how often someone has ordered."""
        names = {node.name for text in expressions if text for node in parse(text).walk()}
        tags = [self.tags[name].expression for name in names & self.tags.keys()]
        return bool(names & _RECENCY) or bool(tags and self.is_about_recency(*tags))

    def tagged(self, name: str) -> pl.Series:
        """Whether each customer has the tag, whatever its state."""
        if name not in self._members:
            self._members[name] = None
            try:
                self._members[name] = matches(self.tags[name].expression, self._tag_inputs())
            except RegularsError:
                del self._members[name]
                raise
        members = self._members[name]
        if members is None:
            raise RegularsError(f"The tag {name} depends on itself.")
        return members

    @cached_property
    def active_tags(self) -> pl.DataFrame:
        """A column for each active tag that can be worked out."""
        columns = {}
        for name in (name for name, tag in self.tags.items() if tag.state == "active"):
            with suppress(RegularsError):  # `tag_table` says what is wrong with it
                columns[name] = self.tagged(name)
        return pl.DataFrame(columns)

    def tag_table(self, built_at: str) -> pl.DataFrame:
        rows = []
        for name, tag in self.tags.items():
            members, problem = _members_or_problem(partial(self.tagged, name))
            rows.append(
                {
                    "tag": name,
                    **tag.model_dump(include={"dimension", "state", "version"}),
                    "customers": members.sum() if members is not None else None,
                    "coverage": members.mean() if members is not None else None,
                    "updated_at_utc": datetime.fromisoformat(max(built_at, tag.changed_at or "")),
                    "built_in": name not in self._own_tags or name in BUILT_IN_TAGS,
                    **tag.model_dump(include={"description", "expression"}),
                    "used_by": ", ".join(self._used_by(name)),
                    "problem": problem,
                    "name": shown_name(name, tag.name),
                }
            )
        return pl.DataFrame(rows, schema_overrides={"problem": pl.String, "coverage": pl.Float64})

    def audience_table(self) -> pl.DataFrame:
        table, rows = self._portraits.table, []
        values = [name for name in ("monetary", "expected_spend_90d") if name in table]
        for name, audience in self.audiences.items():
            members, problem = _members_or_problem(partial(self.where, audience.expression))
            figures = dict.fromkeys(["customers", *values])
            if members is not None:
                chosen = table.select(values).filter(members)
                figures = chosen.select(pl.len().alias("customers"), pl.all().sum().round(2)).row(
                    0, named=True
                )
            fields = {**audience.model_dump(exclude={"name"}), "problem": problem}
            rows.append({"audience": name, **figures, **fields, "name": shown_name(name, audience.name)})
        return pl.DataFrame(rows, schema_overrides={"problem": pl.String, "holdout": pl.Float64})

    def save_tag(self, typed: str, changes: Mapping[str, object], *, force: bool) -> None:
        name = self._tag_name(typed)
        if "expression" not in changes:
            require_choice("tag", name, self.tags)
        require_choice("dimension", str(changes.get("dimension", DIMENSIONS[0])), DIMENSIONS)
        require_choice("state", str(changes.get("state", STATES[0])), STATES)
        earlier = self.tags.get(name)
        tag = Tag.model_validate(_edited(earlier, BUILT_IN_TAGS.get(name), typed, changes))
        tag.version += earlier is not None and earlier.expression != tag.expression
        tag.changed_at = f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S}"
        if tag.state != "active" and not force:
            self._require_unused(name)
        if "expression" in changes or tag.state == "active":
            self.tags[name], self._members = tag, {}
            self.tagged(name)
        self._store.define("tags", name, tag.model_dump())

    def rename_tag(self, name: str, typed: str) -> None:
        """The tags and audiences that use it follow."""
        old, new = self._known_tag(name), self._tag_name(typed)
        if new != old and new in self.tags:
            raise RegularsError(f"There is already a tag called {typed}. Choose another name.")
        renamed = self.tags[old].model_copy(update={"name": typed_name(typed, None)})
        changes: list[tuple[DefinitionTable, str, dict[str, Any] | None]] = [
            ("tags", old, self._removed(old))
        ]
        tables: dict[DefinitionTable, Mapping[str, Tag | Audience]] = {
            "tags": self.tags,
            "audiences": self.audiences,
        }
        for table, definitions in tables.items():
            for user, found in definitions.items():
                if old in _columns_of(found.expression):
                    expression = _with_tag_renamed(found.expression, old, new)
                    changes.append((table, user, {**found.model_dump(), "expression": expression}))
        self._store.change([*changes, ("tags", new, renamed.model_dump())])

    def remove_tag(self, name: str, *, force: bool) -> None:
        name = self._known_tag(name)
        if not force:
            self._require_unused(name)
        self._store.change([("tags", name, self._removed(name))])

    def reset_tag(self, name: str) -> None:
        """Gives a built-in tag that was changed, renamed or removed its first definition."""
        require_choice("built-in tag", plain_name(name), BUILT_IN_TAGS)
        self._store.remove("tags", plain_name(name))

    def save_audience(self, typed: str, changes: Mapping[str, object]) -> None:
        name = plain_name(typed)
        earlier = self.audiences.get(name) if "expression" in changes else self.audience(name)
        audience = Audience.model_validate(_edited(earlier, self._ready_made.get(name), typed, changes))
        if not 0 <= audience.holdout <= 0.5:
            raise RegularsError("Give ", Option("holdout"), " a share from 0 to 0.5, such as 0.1.")
        self.where(audience.expression)
        self._store.define("audiences", name, audience.model_dump())

    def remove_audience(self, name: str) -> None:
        """Removes the shop's own audience, or its changes to a ready-made one."""
        if plain_name(name) not in self._own_audiences:
            self.audience(name)  # an unknown name gets a suggestion
            raise RegularsError(f"{name} is ready-made, and cannot be removed.")
        self._store.remove("audiences", plain_name(name))

    def _known_tag(self, name: str) -> str:
        require_choice("tag", plain_name(name), self.tags)
        return plain_name(name)

    def _tag_name(self, typed: str) -> str:
        name = plain_name(typed)
        if name in DIMENSION_OF or name in self._portraits.table or name in (*KEYWORDS, *SQL_FUNCTIONS):
            raise RegularsError(f"{name} is already the name of a column or a word of SQL. Choose another.")
        return name

    def _removed(self, name: str) -> dict[str, Any] | None:
        return {**BUILT_IN_TAGS[name].model_dump(), "is_removed": True} if name in BUILT_IN_TAGS else None

    def _require_unused(self, name: str) -> None:
        if users := self._used_by(name):
            raise RegularsError(
                f"The tag {name} is used by {', '.join(users)}, which would stop working. Change those first",
                Hint(", or add ", Option("force", True)),
                ".",
            )

    def _offered(self, definitions: Mapping[str, Definition]) -> dict[str, Definition]:
        """The built-in definitions for whose columns the shop has data."""
        missing = DIMENSION_OF.keys() - set(self._portraits.table.columns)
        return {
            name: found
            for name, found in definitions.items()
            if missing.isdisjoint(_columns_of(found.expression))
        }

    def _tag_inputs(self) -> ConditionInputs:
        """A tag reads the portrait, other tags and the orders' attributes. Only an audience may ask about more."""
        return replace(self._portraits, tags={name: partial(self._usable_tag, name) for name in self.tags})

    def _usable_tag(self, name: str) -> pl.Series:
        if self.tags[name].state != "active":
            raise RegularsError(
                f"The tag {name} is {self.tags[name].state}.",
                Hint(" Make it active with ", Action("set_tag", name, state="active"), "."),
            )
        return self.tagged(name)

    def _used_by(self, name: str) -> list[str]:
        """The active tags and the audiences that name this tag."""
        expressions = {
            f"tag {other}": tag.expression for other, tag in self.tags.items() if tag.state == "active"
        }
        expressions |= {
            f"audience {other}": audience.expression for other, audience in self.audiences.items()
        }
        return [user for user, expression in expressions.items() if name in _columns_of(expression)]


def _columns_of(expression: str) -> set[str]:
    with suppress(RegularsError):  # the tables say what is wrong with a stored condition that does not parse
        return parse(expression).columns()
    return set()


def _members_or_problem(work: Callable[[], pl.Series]) -> tuple[pl.Series | None, str | None]:
    """One definition that no longer fits the shop must not hide the others."""
    try:
        return work(), None
    except RegularsError as error:
        return None, NoInterface().render(error)


def _edited(
    earlier: Definition | None, built_in: Definition | None, name: str, changes: Mapping[str, object]
) -> dict[str, object]:
    """A built-in description goes with the condition that it describes."""
    fields = {**(earlier.model_dump() if earlier else {}), **changes}
    if earlier and built_in and fields["expression"] != earlier.expression:
        fields["description"] = "" if fields["description"] == built_in.description else fields["description"]
    return {**fields, "name": typed_name(name, earlier.name if earlier else None)}


def _with_tag_renamed(expression: str, old: str, new: str) -> str:
    text_or_tag = rf"""(?i)'[^']*'|‘[^’']*’|(?P<tag>"{re.escape(old)}"|\b{re.escape(old)}\b(?!\s*\())"""
    return re.sub(text_or_tag, lambda found: new if found["tag"] else found[0], expression)

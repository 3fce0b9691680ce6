"""The graph's reads, built once. None gives a row unless the caller sees a version behind it."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Integer,
    Select,
    Text,
    bindparam,
    exists,
    select,
    union_all,
)

from pilotage.store.graph.names import WHOLE_DOCUMENT
from pilotage.store.lists import listed
from pilotage.store.prepared import Prepared
from pilotage.store.schema.graph import edges, members, names, places
from pilotage.store.schema.knowledge import chunks, versions
from pilotage.store.visibility import VISIBLE

Statement = Select[*tuple[Any, ...]]

ROWS = listed("rows", BigInteger)
_LIMIT = bindparam("limit", type_=Integer)
_TEXT, _TENANT = bindparam("text", type_=Text), bindparam("own_tenant", type_=Text)


def seen(version: ColumnElement[Any]) -> ColumnElement[bool]:
    """A subquery, as in a join SQLite may start from all of the tenant's versions."""
    return exists().where(versions.c.id == version, VISIBLE).correlate_except(versions)


def _of_kind(kind: ColumnElement[Any], mask: str = "kinds") -> ColumnElement[bool]:
    return kind.bitwise_and(bindparam(mask)) != 0


_inside = members.alias()
PLACE_SEEN = (
    exists()
    .where(_inside.c.place == places.c.id, seen(_inside.c.version))
    .correlate_except(_inside)
)

LINKS: Statement = (
    select(edges.c.version, edges.c.kind, names.c.version.label("named"))
    .join_from(edges, names, names.c.name == edges.c.name)
    .where(names.c.version != edges.c.version)
)
"""The version that states an edge, its kind, and the version that it names."""
_OWN_LINKS = LINKS.where(_of_kind(edges.c.kind), edges.c.version.in_(ROWS))
_OTHERS_LINKS = LINKS.where(
    _of_kind(edges.c.kind, "others"), names.c.version.in_(ROWS), names.c.name >= 0
)
LINKS_AROUND = Prepared(
    union_all(
        select(_OWN_LINKS.where(seen(names.c.version)).limit(_LIMIT).subquery()),
        select(_OTHERS_LINKS.where(seen(edges.c.version)).limit(_LIMIT).subquery()),
    )
)
# Both ends are known to be visible. The sums keep SQLite from looking up every pair of them.
_GOALS = listed("goals", BigInteger)
LINKS_BETWEEN = Prepared(
    union_all(
        _OWN_LINKS.where((names.c.version + 0).in_(_GOALS)),
        _OTHERS_LINKS.where((edges.c.version + 0).in_(_GOALS)),
    ).limit(_LIMIT)
)

_MEMBERS = select(*members.c["version", "kind", "place"]).where(_of_kind(members.c.kind))
PLACES_ABOVE = Prepared(_MEMBERS.where(members.c.version.in_(ROWS)))
ITEMS_BELOW = Prepared(
    _MEMBERS.where(members.c.place.in_(ROWS), members.c.kind > 0, seen(members.c.version)).limit(
        _LIMIT
    )
)
ALL_PLACES_ABOVE = Prepared(select(members.c.place).where(members.c.version.in_(ROWS)).distinct())

_NESTING = select(*places.c["parent", "relation", "id"]).where(places.c.parent.is_not(None))
PARENT_PLACES = Prepared(_NESTING.where(places.c.id.in_(ROWS)))
CHILD_PLACES = Prepared(_NESTING.where(places.c.parent.in_(ROWS), PLACE_SEEN).limit(_LIMIT))

PLACES = Prepared(select(places).where(places.c.id.in_(ROWS)), named=True)
VERSIONS = Prepared(select(versions).where(versions.c.id.in_(ROWS)), named=True)
OUTLINES = Prepared(
    select(*chunks.c["version", "ordinal", "chunk_id", "kind", "section_path", "locator"])
    .where(chunks.c.version.in_(ROWS))
    .order_by(chunks.c.version, chunks.c.ordinal),
    named=True,
)

_by_document = versions.alias()
_NAMING = union_all(
    select(names.c.version).where(names.c.name == bindparam("label")),
    select(chunks.c.version).where(chunks.c.chunk_id == _TEXT),
    select(_by_document.c.id).where(_by_document.c.document_id == bindparam("document")),
    select(_by_document.c.id).where(
        _by_document.c.tenant_id == _TENANT, _by_document.c.item == _TEXT
    ),
).subquery()
_OWN_PLACES = select(places.c.id).where(places.c.tenant_id == _TENANT, PLACE_SEEN)
SELECTED = Prepared(
    union_all(
        _OWN_PLACES.where(places.c.id == bindparam("place")),
        _OWN_PLACES.where(places.c.logical_id == _TEXT),
        _OWN_PLACES.where(places.c.folded_title == bindparam("folded")),
        select(_NAMING.c.version).where(seen(_NAMING.c.version)),
    ).limit(_LIMIT)
)
"""The places that a selector names, and the versions that it may name a node of."""

ANY_VERSIONS = Prepared(select(versions.c.id).where(VISIBLE).limit(_LIMIT))
_STATING = LINKS.where(_of_kind(edges.c.kind), seen(names.c.version), seen(edges.c.version))
_own = versions.alias()
ANY_LINKS = Prepared(
    _STATING.join(_own, _own.c.id == edges.c.version)
    .where(_own.c.tenant_id == _TENANT)
    .limit(_LIMIT)
)

COMMON_NAME = 24
"""A name that more chunks than this use says little about any one of them."""
_user, _part = edges.alias(), chunks.alias()
_PARTS = select(_part.c.id).where(_part.c.version == names.c.version).limit(1)
LEADS = Prepared(
    select(
        chunks.c.id,
        edges.c.name,
        edges.c.vague,
        select(_user.c.version)
        .where(_user.c.name == edges.c.name)
        .offset(COMMON_NAME)
        .limit(1)
        .scalar_subquery()
        .is_not(None),
        _PARTS.order_by(_part.c.ordinal).scalar_subquery(),
        _PARTS.order_by(_part.c.ordinal.desc()).scalar_subquery(),
    )
    .join_from(chunks, edges, edges.c.version == chunks.c.version)
    .join(names, names.c.name == edges.c.name)
    .where(
        chunks.c.id.in_(ROWS),
        edges.c.ordinal.in_([chunks.c.ordinal, WHOLE_DOCUMENT]),
        names.c.version != edges.c.version,
        seen(names.c.version),
    )
    .limit(_LIMIT)
)
"""From chunks: the chunk, the name that it uses, whether vaguely, whether that name is
common, and the first and last chunk of the document named."""

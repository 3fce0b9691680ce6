"""Writing the graph. What lies inside a document is not written: it is read from its chunks."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, Table, delete, exists, select

from pilotage.core.records import Details
from pilotage.store.catalog import AnyRow, slices, upsert
from pilotage.store.graph import names as naming
from pilotage.store.graph.origins import details_of, places_of, stated_relations
from pilotage.store.graph.statements import ROWS, VERSIONS
from pilotage.store.graph.titles import head_of, phrase_of
from pilotage.store.prepared import Prepared
from pilotage.store.schema.graph import edges, members, names, places, progress, titles
from pilotage.store.schema.knowledge import chunks, versions

_CHUNKS = Prepared(
    select(*chunks.c["version", "ordinal", "section_path", "links"]).where(
        chunks.c.version.in_(ROWS)
    ),
    named=True,
)
_INSERTS = {
    table: upsert(table).on_conflict_do_nothing()
    for table in (names, edges, places, members, titles)
}
_LINKS_TO = naming.kinds(["links_to"])


def insert_new(db: Connection, table: Table, rows: Collection[tuple[Any, ...]]) -> None:
    """Each row holds the table's columns in order."""
    if rows:
        keys = table.c.keys()
        db.execute(_INSERTS[table], [dict(zip(keys, row, strict=True)) for row in rows])


def item_title(version: AnyRow, details: Details) -> str:
    is_file = (details.entity_type or "_file").endswith(("_file", "_attachment"))
    return posixpath.basename(details.file_name or version.item) if is_file else str(version.title)


def _aliases(version: AnyRow) -> list[str]:
    stated = version.metadata.get("aliases")
    listed = stated if isinstance(stated, list) else [stated]
    return [version.title, *(alias for alias in listed if isinstance(alias, str))]


def _names(version: AnyRow, details: Details, headings: set[str]) -> Iterator[int]:
    yield from naming.file_names(version.source_id, version.item, _aliases(version))
    for label in {item_title(version, details), version.title, version.version_id, *headings}:
        yield naming.label_name(version.tenant_id, label)
    if details.uri:
        yield naming.address_name(version.tenant_id, details.uri)


def _edges(version: AnyRow, details: Details, parts: list[AnyRow]) -> Iterator[tuple[int, ...]]:
    for item, kind in stated_relations(details):
        yield naming.WHOLE_DOCUMENT, naming.path_name(version.source_id, item), kind
    origin = version.tenant_id, version.source_id, version.item
    for _, ordinal, _, links in parts:
        for link in links:
            if name := naming.link_name(*origin, link["target"], link.get("wiki", False)):
                yield ordinal, name, _LINKS_TO


def add_to_graph(db: Connection, tenant: str, version_rows: Sequence[int]) -> None:
    """Safe to call again for the same versions."""
    for some in slices(version_rows):
        parts = defaultdict(list)
        for chunk in _CHUNKS.rows(db, {"rows": some}):
            parts[chunk.version].append(chunk)
        rows = {table: set[tuple[Any, ...]]() for table in _INSERTS}
        for version in VERSIONS.rows(db, {"rows": some}):
            row, details = version.id, details_of(version)
            headings = {heading for chunk in parts[row] for heading in chunk.section_path}
            rows[names].update((row, name) for name in _names(version, details, headings))
            rows[edges].update((row, *edge, False) for edge in _edges(version, details, parts[row]))
            for place, kind in places_of(version, details).items():
                rows[places].add(place)
                rows[members].add((row, place.id, kind))
            for phrase in filter(None, map(phrase_of, _aliases(version))):
                rows[titles].add((row, phrase, tenant, head_of(phrase)))
                rows[names].add((row, naming.title_name(tenant, phrase)))
        for table, new in rows.items():
            insert_new(db, table, new)


def delete_graph(db: Connection, tenant: str) -> None:
    own = select(versions.c.id).where(versions.c.tenant_id == tenant)
    for table in (names, edges, members, titles):
        db.execute(delete(table).where(table.c.version.in_(own)))
    for table in (places, progress):
        db.execute(delete(table).where(table.c.tenant_id == tenant))


def delete_empty_places(db: Connection) -> None:
    """So that the name of a removed folder goes too."""
    db.execute(delete(places).where(~exists().where(members.c.place == places.c.id)))

"""Reading stored chunks for a caller."""

from collections.abc import Sequence

from sqlalchemy import BigInteger, Connection, select

from pilotage.core.records import Passage
from pilotage.store.lists import listed
from pilotage.store.prepared import Prepared
from pilotage.store.schema.knowledge import chunks, versions
from pilotage.store.visibility import VISIBLE, View

PASSAGES = (
    select(
        chunks.c.id,
        chunks.c.chunk_id,
        chunks.c.text,
        versions.c.document_id,
        versions.c.version_id,
        versions.c.title,
        versions.c.item,
        chunks.c.section_path,
        chunks.c.locator,
        chunks.c.kind,
        versions.c.source_type,
        versions.c.connection_id,
        versions.c.metadata,
    )
    .join_from(chunks, versions)
    .where(VISIBLE)
)
"""A chunk's row id, then the fields of `Passage` in order."""

# The sum makes SQLite start from the chunks, not from all of the tenant's versions.
_BY_ROW = Prepared(
    select(*PASSAGES.selected_columns)
    .join_from(chunks, versions, versions.c.id == chunks.c.version + 0)
    .where(VISIBLE, chunks.c.id.in_(listed("rows", BigInteger)))
)


def passages_by_row(db: Connection, view: View, rows: Sequence[int]) -> dict[int, Passage]:
    found = _BY_ROW.rows(db, view.parameters | {"rows": rows})
    return {row: Passage(*fields) for row, *fields in found}

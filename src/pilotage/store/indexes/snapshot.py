"""Both lanes of one tenant, fixed at one sequence."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Text, bindparam, cast, func, select

from pilotage.core.principal import Principal
from pilotage.core.records import Json
from pilotage.store.filters import filtered_chunks
from pilotage.store.indexes.base import Scored, TextSearch, VectorSearch
from pilotage.store.prepared import Prepared
from pilotage.store.schema.knowledge import chunks
from pilotage.store.schema.sources import tenants
from pilotage.store.visibility import ADMITTING, VISIBLE, View, reads_everything

Rows = NDArray[np.int64]

_REMEMBERED_FILTERS = 64
# Naming rows to the text index costs by their number; reading further down its ranking, which
# gives the same result, by the inverse of their share. The two meet near this product.
_NAMING_PAYS = 30
_REMEMBERED_READERS = 4096

_ACCESS_CHANGES = Prepared(
    select(tenants.c.access_changes).where(tenants.c.id == bindparam("tenant"))
)

Clearance = tuple[int, frozenset[str]]
"""The state of a tenant's access, and the audiences that admit a reader in it."""


class Lanes:
    """Search over the rows that a filter leaves, or over all of them."""

    def __init__(self, dense: VectorSearch, text: TextSearch, rows: Rows | None = None) -> None:
        self._dense = dense if rows is None else dense.only(rows)
        self._text = text
        self._share = self._dense.count / max(dense.count, 1)
        self._rows = None if rows is None else np.sort(rows)

    @cached_property
    def _named(self) -> Any:
        if self._rows is None or len(self._rows) * self._share > _NAMING_PAYS:
            return None
        return self._text.only(self._rows.tolist())

    def __len__(self) -> int:
        return self._dense.count

    def holds(self, rows: Sequence[int]) -> list[bool]:
        """Whether each of these live rows passes the filter."""
        if self._rows is None or not len(self._rows):
            return [self._rows is None] * len(rows)
        passing: list[bool] = (
            self._rows.take(self._rows.searchsorted(rows), mode="clip") == rows
        ).tolist()
        return passing

    def dense(self, vector: NDArray[np.float32], limit: int) -> Scored:
        return self._dense.search(vector, limit)

    def sparse(self, terms: Sequence[str], limit: int) -> Scored:
        if not (terms and len(self)):
            return []
        if self._rows is None or self._named is not None:
            return self._text.search(terms, limit, self._named)
        depth = int(1.5 * limit / self._share)
        while True:
            ranked = self._text.search(terms, depth)
            passing = self.holds([row for row, _ in ranked])
            kept = [hit for hit, passes in zip(ranked, passing, strict=True) if passes]
            if len(kept) >= limit or len(ranked) < depth:
                return kept[:limit]
            depth *= 8


@dataclass(slots=True)
class Snapshot:
    sequence: int
    dense: VectorSearch
    text: TextSearch
    _filtered: dict[tuple[bytes, Clearance | None], Lanes] = field(default_factory=dict)
    _clearances: dict[tuple[int, Principal], Clearance] = field(default_factory=dict)

    def _clearance(self, db: Connection, view: View) -> Clearance | None:
        """None if nothing is hidden. Readers with one clearance share their lanes."""
        if reads_everything(view.principal):
            return None
        [[changes]] = _ACCESS_CHANGES.rows(db, {"tenant": view.tenant})
        if not changes:
            return None
        key = changes, view.principal
        if (clearance := self._clearances.get(key)) is None:
            if len(self._clearances) >= _REMEMBERED_READERS:
                self._clearances = {}
            admitting = frozenset(db.scalars(ADMITTING, view.parameters))
            clearance = self._clearances[key] = changes, admitting
        return clearance

    def lanes(self, db: Connection, view: View, filters: Json) -> Lanes:
        """Over the rows that the view's caller may read and the filters leave."""
        clearance = self._clearance(db, view)
        key = msgspec.json.encode(filters), clearance
        if (lanes := self._filtered.get(key)) is None:
            rows = _matching_rows(db, view, filters) if filters or clearance else None
            if rows is not None and len(rows) == self.dense.count:
                rows = None
            if len(self._filtered) >= _REMEMBERED_FILTERS:
                self._filtered = {}
            lanes = self._filtered[key] = Lanes(self.dense, self.text, rows)
        return lanes


def _matching_rows(db: Connection, view: View, filters: Json) -> Rows:
    # One joined string crosses into Python many times faster than a row for each chunk.
    joined = func.aggregate_strings(cast(chunks.c.id, Text), " ")
    statement = filtered_chunks(view.tenant, filters).add_columns(joined).where(VISIBLE)
    return np.fromstring(db.scalar(statement, view.parameters) or "", np.int64, sep=" ")

"""A tenant's row: its sequence, its embedder and the state of its indexes."""

import time
from typing import Any
from uuid import uuid4

from msgspec import Struct
from sqlalchemy import Connection, bindparam, select, update

from pilotage.store.catalog import upsert
from pilotage.store.prepared import Prepared
from pilotage.store.schema.sources import tenants


class TenantState(Struct, frozen=True):
    id: str
    sequence: int
    indexed: int
    purged: int
    embedder: str | None
    space: str | None
    generation: str | None
    built_sequence: int
    built_at: float
    graph_dropped: bool
    rebuild_requested_at: float | None
    rebuild_error: str | None


_ALL = select(*(tenants.c[name] for name in TenantState.__struct_fields__))
_ONE = Prepared(_ALL.where(tenants.c.id == bindparam("tenant")))


def create_tenant(db: Connection, tenant: str) -> None:
    values = {"id": tenant, "generation": uuid4().hex, "built_at": time.time()}
    db.execute(upsert(tenants).values(values).on_conflict_do_nothing())


def find_tenant(db: Connection, tenant: str) -> TenantState | None:
    rows = _ONE.rows(db, {"tenant": tenant})
    return TenantState(*rows[0]) if rows else None


def tenant_state(db: Connection, tenant: str) -> TenantState:
    [row] = _ONE.rows(db, {"tenant": tenant})
    return TenantState(*row)


def tenants_where(db: Connection, *conditions: Any) -> list[TenantState]:
    return [TenantState(*row) for row in db.execute(_ALL.where(*conditions))]


def update_tenant(db: Connection, tenant: str, *conditions: Any, **values: Any) -> bool:
    statement = update(tenants).where(tenants.c.id == tenant, *conditions).values(values)
    return db.execute(statement).rowcount > 0


def request_rebuild(db: Connection, tenant: str, *conditions: Any) -> None:
    waiting = tenants.c.rebuild_requested_at.is_(None)
    update_tenant(
        db, tenant, waiting, *conditions, rebuild_requested_at=time.time(), rebuild_error=None
    )


def _next(db: Connection, tenant: str, counter: str) -> int:
    column = tenants.c[counter]
    statement = update(tenants).where(tenants.c.id == tenant).values({counter: column + 1})
    number: int = db.execute(statement.returning(column)).scalar_one()
    return number


def next_sequence(db: Connection, tenant: str) -> int:
    return _next(db, tenant, "sequence")


def next_ticket(db: Connection, tenant: str) -> int:
    """Taken before reading a source. What a later ticket wrote, an earlier one cannot undo."""
    return _next(db, tenant, "last_ticket")

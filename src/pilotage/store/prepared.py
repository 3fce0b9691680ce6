"""Reads that every search makes. SQLite answers one in less time than SQLAlchemy takes to ask."""

import sqlite3
from collections import namedtuple
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sqlalchemy import CompoundSelect, Connection, Dialect, Select
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import OperationalError

Statement = Select[*tuple[Any, ...]] | CompoundSelect[*tuple[Any, ...]]
Values = Mapping[str, Any]
Rows = Sequence[Any]


class Prepared:
    """Compiled once, so a list must be bound with `listed`. Rows go by position unless `named`."""

    def __init__(self, statement: Statement, *, named: bool = False) -> None:
        self._statement, self._named = statement, named
        self._on_sqlite: Callable[[Any, Values], Rows] | None = None

    def rows(self, db: Connection, values: Values) -> Rows:
        if db.dialect.name != "sqlite":
            return db.execute(self._statement, values).all()
        self._on_sqlite = self._on_sqlite or _compiled(self._statement, self._named, db.dialect)
        try:
            return self._on_sqlite(db.connection.dbapi_connection, values)
        except sqlite3.Error as error:
            raise OperationalError(None, None, error) from error


def _compiled(statement: Statement, named: bool, dialect: Dialect) -> Callable[[Any, Values], Rows]:
    compiled = statement.compile(dialect=sqlite.dialect(paramstyle="named"))
    sql, binds = str(compiled), compiled.bind_names.items()
    constants = {name: bind.value for bind, name in binds if not bind.required}
    encoders = {
        name: encode
        for bind, name in binds
        if (encode := bind.type.dialect_impl(dialect).bind_processor(dialect))
    }
    decoders = {
        place: decode
        for place, column in enumerate(statement.selected_columns)
        if (decode := column.type.dialect_impl(dialect).result_processor(dialect, None))
    }

    shape: Any = namedtuple("Row", statement.selected_columns.keys()) if named else None

    def read(connection: sqlite3.Connection, values: Values) -> Rows:
        bound = {**constants, **values}
        for name, encode in encoders.items():
            bound[name] = encode(bound[name])
        rows = connection.execute(sql, bound).fetchall()
        if decoders:
            rows = list(map(list, rows))
            for place, decode in decoders.items():
                for row in rows:
                    row[place] = decode(row[place])
        return list(map(shape._make, rows)) if shape else rows

    return read

"""Finished measurements on disk, so that a run resumes where it was stopped."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from formulations.errors import InputError

_APPLICATION = int.from_bytes(b"qpsb")
_VERSION = 2  # the rows of version 1 lack only fields that have defaults


class Store:
    """JSON records by key, in SQLite: a kill at any moment leaves each one whole or absent.

    Without a path the records are kept in memory.
    """

    def __init__(self, path: str | os.PathLike[str] | None) -> None:
        self._path, self._version = path, _VERSION
        with self._explaining_errors():
            place = ":memory:" if path is None else Path(path).absolute()
            self._database = sqlite3.connect(place, isolation_level=None)
        try:
            self._claim()
        except InputError:
            self.close()
            raise

    def get(self, key: str) -> dict[str, Any] | None:
        found = self._execute("SELECT record FROM records WHERE key = ?", key)
        return None if found is None else dict(json.loads(found))

    def put(self, key: str, record: dict[str, Any]) -> None:
        if self._version < _VERSION:
            self._execute(f"PRAGMA user_version = {_VERSION}")
            self._version = _VERSION
        self._execute("INSERT OR REPLACE INTO records VALUES (?, ?)", key, json.dumps(record))

    def forget(self, keys: Iterable[str]) -> None:
        listed = json.dumps(list(keys))
        self._execute("DELETE FROM records WHERE key IN (SELECT value FROM json_each(?))", listed)

    def close(self) -> None:
        self._database.close()

    def _claim(self) -> None:
        """Set up an empty file; refuse one that is anything but a store of this version."""
        self._execute("BEGIN IMMEDIATE")
        if not self._execute("SELECT count(*) FROM sqlite_master"):
            self._execute(f"PRAGMA application_id = {_APPLICATION}")
            self._execute(f"PRAGMA user_version = {_VERSION}")
            self._execute("CREATE TABLE records (key TEXT PRIMARY KEY, record TEXT NOT NULL)")
        self._execute("COMMIT")
        if self._execute("PRAGMA application_id") != _APPLICATION:
            raise InputError(f"{self._path} is some other database, not a benchmark store")
        self._version = self._execute("PRAGMA user_version")
        if (found := self._version) > _VERSION:
            raise InputError(
                f"{self._path} is a benchmark store of version {found}, and this qpsvm reads "
                f"up to version {_VERSION}: name another file"
            )

    def _execute(self, statement: str, *values: str) -> Any:
        """The first value that the statement yields, if any."""
        with self._explaining_errors():
            found = self._database.execute(statement, values).fetchall()
        return found[0][0] if found else None

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise InputError(f"cannot use {self._path} as a benchmark store: {error}") from error

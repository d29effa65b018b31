"""Real databases to run exported SQL on. Each loads a frame, and selects expressions from it."""

import json
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import polars as pl
import psycopg
import pytest

ROW = "row number"
# Not UTC, so that a literal that leans on the session's zone gives wrong answers.
SESSION_ZONE = "America/Chicago"
_POSTGRES_TYPES = {
    pl.Boolean: "boolean",
    pl.Float32: "real",
    pl.Float64: "double precision",
    pl.Int16: "smallint",
    pl.Int64: "bigint",
    pl.Date: "date",
    pl.Time: "time",
    pl.Duration: "interval",
}


def _quoted(name):
    return '"' + name.replace('"', '""') + '"'


class Database:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def load(self, frame):
        frame = frame.with_row_index(ROW).cast({pl.Float16: pl.Float32})
        self.connection.execute("DROP TABLE IF EXISTS t")
        getattr(self, f"_load_{self.dialect}")(frame)

    def select(self, *expressions):
        """A list of values for each expression."""
        query = f"SELECT {', '.join(expressions)} FROM t ORDER BY {_quoted(ROW)}"
        return list(map(list, zip(*self.connection.execute(query).fetchall(), strict=True)))

    def select_records(self, expression):
        records = self.select(expression)[0]
        return list(map(json.loads, records)) if self.dialect == "sqlite" else records

    def _load_duckdb(self, frame):
        self.connection.from_arrow(frame.to_arrow()).create("t")

    def _load_sqlite(self, frame):
        def stored(series):
            if series.dtype == pl.Duration:
                return series.to_physical()
            if series.dtype.is_temporal():
                return series.dt.to_string("iso:strict")
            return series.cast(pl.String) if series.dtype.is_decimal() else series

        self.connection.execute(f"CREATE TABLE t ({', '.join(map(_quoted, frame.columns))})")
        rows = zip(*(stored(series) for series in frame), strict=True)
        self.connection.executemany(f"INSERT INTO t VALUES ({', '.join('?' * frame.width)})", rows)

    def _load_postgres(self, frame):
        def kind(dtype):
            if dtype == pl.Datetime:
                return "timestamptz" if dtype.time_zone else "timestamp"
            return _POSTGRES_TYPES.get(type(dtype), "numeric" if dtype.is_numeric() else "text")

        columns = ", ".join(f"{_quoted(series.name)} {kind(series.dtype)}" for series in frame)
        self.connection.execute(f"CREATE TABLE t ({columns})")
        with self.connection.cursor().copy("COPY t FROM STDIN") as copy:
            for row in frame.iter_rows():
                copy.write_row(row)


@contextmanager
def _postgres():
    """A connection to a server of our own, in a temporary folder and on loopback."""
    installed = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
    if not any(installed):
        pytest.skip("PostgreSQL is not installed")
    programs = Path(next(filter(None, installed))).resolve().parent
    user = "postgres" if os.name == "posix" and os.geteuid() == 0 else None  # It refuses root.
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(folder, user)
        password = os.urandom(16).hex()
        Path(folder, "password").write_text(password)
        access = ("--username=tester", "--auth=scram-sha-256", "--pwfile=password")
        run("initdb", *access, "--encoding=UTF8", "--no-locale", "--no-sync")
        settings = f"-h 127.0.0.1 -p {port} -F -c unix_socket_directories= -c jit=off"
        run("pg_ctl", "--log=log", "--wait", "-o", settings, "start")
        try:
            address = f"postgresql://tester:{password}@127.0.0.1:{port}/postgres"
            with psycopg.connect(address, autocommit=True) as connection:
                yield connection
        finally:
            run("pg_ctl", "--mode=immediate", "stop")


_OPENERS = {
    "duckdb": lambda: duckdb.connect(config={"autoinstall_known_extensions": False}),
    "sqlite": lambda: closing(sqlite3.connect(":memory:")),
    "postgres": _postgres,
}
DIALECTS = list(_OPENERS)


@contextmanager
def opened(dialect):
    with _OPENERS[dialect]() as connection:
        if dialect != "sqlite":
            connection.execute(f"SET TIME ZONE '{SESSION_ZONE}'")
        yield Database(dialect, connection)

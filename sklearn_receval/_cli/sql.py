"""DuckDB, for what Arrow can't do."""

from typing import Any

import duckdb


def query(sql: str, *parameters: Any, **tables: Any) -> Any:
    """Run SQL on Arrow tables, offline; users' text goes in as parameters only."""
    config: Any = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
    }
    with duckdb.connect(config=config) as connection:
        connection.sql("SET enable_progress_bar=false; SET TimeZone='UTC'")
        for name, table in tables.items():
            connection.register(name, table)
        try:
            return connection.sql(sql, params=parameters).to_arrow_table()
        except RuntimeError as error:
            if "interrupted" in str(error):  # DuckDB's word for Ctrl-C
                connection.interrupt()  # or closing it may wait for the query
                raise KeyboardInterrupt from None
            raise

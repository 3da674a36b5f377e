"""DuckDB, for what Arrow can't do."""

from typing import Any

import duckdb


def query(sql: str, *parameters: Any, rows: Any) -> Any:
    """Run SQL on an Arrow table, offline; users' text goes in as parameters only."""
    offline = ["autoinstall_known_extensions", "autoload_known_extensions"]
    with duckdb.connect(config=dict.fromkeys(offline, False)) as connection:
        try:
            connection.sql("SET enable_progress_bar=false; SET TimeZone='UTC'")
            connection.register("rows", rows)
            return connection.sql(sql, params=parameters).to_arrow_table()
        except RuntimeError as error:
            if "interrupted" in str(error):  # DuckDB's word for Ctrl-C
                connection.interrupt()  # or closing it may wait for the query
                raise KeyboardInterrupt from None
            raise

"""From users' tables and matrices to integer codes; only this knows dataframes."""

"""Formats whose cells have types: Parquet, Arrow and workbooks. Their libraries load only for such a file."""

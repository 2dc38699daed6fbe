"""The rules: records, both lifecycle tables and their guards. Nothing here does I/O."""

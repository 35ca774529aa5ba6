"""Reads tables, and says where one is wrong. Importing this package needs the extra `tables`."""

try:
    import pyarrow  # noqa: F401
except ImportError as error:
    raise ImportError(
        "Reading a table needs pyarrow. Install it with: pip install 'fedplug[tables]'"
    ) from error

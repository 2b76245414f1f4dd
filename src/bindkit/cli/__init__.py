"""The command line: one module per command, each a thin call to the Python API."""

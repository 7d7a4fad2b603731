"""Every option, declared once for the command line, the Python API and study files."""

"""One library function for each command. The commands, the Python API and Spark call these."""

"""A function for each command. Each is a few lines round the operation that the command calls too."""

"""Records in and out: blocks of lines, fields, atomic output, and other formats."""

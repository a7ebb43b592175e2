"""What a terminal shows: tables and progress, drawn with rich."""

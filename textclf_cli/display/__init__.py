"""What people look at: tables and progress on a terminal, HTML pages, plots and JUnit reports."""

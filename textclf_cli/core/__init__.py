"""What every layer needs: the runtime, threads, sizes, spilling to disk and sparse rows."""

"""The reductions: read the arrays, pick the stream, and call the library."""

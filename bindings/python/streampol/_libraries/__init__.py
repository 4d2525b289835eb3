"""One file for each array library: its arrays, and its current stream if it has one."""

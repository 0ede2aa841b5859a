"""One module a file format. Each imports its library only when a file needs it."""

"""Finding, reading and describing scans. Nothing here imports PyTorch, so scoring masks starts quickly."""

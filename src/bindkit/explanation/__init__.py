"""What a model has learned: logos, neighbours and maps."""

"""The ways to get from class names to sentences."""

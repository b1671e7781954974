"""DVC projects: making one, and running its stages."""

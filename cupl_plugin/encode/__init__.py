"""CLIP vectors for sentences and images, each computed once."""

# Level 0 of the hierarchy alone, as in Menon and Vondrick.
extends: hierarchy
hierarchy:
  max_depth: 0

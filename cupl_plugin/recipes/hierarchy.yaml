# Hierarchical Comparisons (Ren, Su and Liu). The wording is ours.
extends: base
method: hierarchy
instruction: >-
  You help people recognise things in photos. Answer briefly, and only with what can be seen.
samples: 1
temperature: 0.3
max_tokens: 100
hierarchy:
  group_size: 6     # k-means makes max(2, ceil(n / group_size)) groups
  threshold: 3      # up to this many classes are compared directly
  max_depth: 6
  features: 5       # kept from each reply
  base_weight: 0.5  # λ
  tolerance: 0.0    # τ
  describe: |-
    List visual features, a few words each.

    Features of a lighthouse:
    - a tall round tower
    - red and white stripes
    - a glass lamp room on top

    List five visual features of {subject} in the same way.
  compare: |-
    List visual features, a few words each.

    Features that a lighthouse has, and that a windmill lacks:
    - a glass lamp room on top
    - red and white stripes
    - a rocky shore around it

    In the same way, list five visual features that {subject} has, and that these lack: {others}.
  summarise: |-
    In one short sentence, say what these have in common: {others}.
  describe_within: |-
    List visual features, a few words each.

    Features that set a lighthouse apart from other towers:
    - a glass lamp room on top
    - red and white stripes
    - a rocky shore around it

    Here is a group: {summary}
    In the same way, list five visual features that set {subject} apart from the rest of that group.

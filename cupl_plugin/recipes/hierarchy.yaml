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
  # No worked example: small models copy its features into their answers.
  describe: >-
    What does {subject} look like in a photo? List five visual features that identify it,
    as bullet points of a few descriptive words.
  compare: >-
    What does {subject} look like, unlike these: {others}? List five visual features that only
    {subject} has, as bullet points of a few descriptive words. Do not mention the others.
  summarise: >-
    In one short sentence, say what these have in common: {others}.
  describe_within: >-
    Here is a group: {summary} What does {subject} look like, unlike the rest of that group?
    List five visual features, as bullet points of a few descriptive words.

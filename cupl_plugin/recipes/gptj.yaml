# CuPL for a small open model: Pratt et al., appendix D.
extends: full
temperature: 0.3
samples: 50
endpoint: completions
punctuate_questions: true
require_class_name: true
plain_characters: true

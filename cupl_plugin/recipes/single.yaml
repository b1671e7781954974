# One generated sentence for each class: Pratt et al., appendix E.
extends: base
questions: ["Describe what {subject} looks like"]
samples: 1
temperature: 0.3

# A job makes banks/NAME.json and scores it. Its keys are the flags of `cupl generate` and
# `cupl eval`; in place of `recipe` and `llm` it may have `import` and `format`, or `repo` and `pull`.
jobs:
  sample-base:
    dataset: sample
    recipe: base
    llm: hf:HuggingFaceTB/SmolLM2-360M-Instruct
    samples: 5
  sample-full:
    dataset: sample
    recipe: full
    llm: hf:HuggingFaceTB/SmolLM2-360M-Instruct
    samples: 5
  sample-gptj:
    dataset: sample
    recipe: gptj
    llm: hf:HuggingFaceTB/SmolLM2-360M-Instruct
    samples: 5
  sample-hierarchy:
    dataset: sample
    recipe: hierarchy
    llm: hf:HuggingFaceTB/SmolLM2-360M-Instruct

# Each of these fits a job's bank to images or labels, and is scored as that job is.
refine:
  sample-refined:
    bank: sample-full
    images: sample
    split: train

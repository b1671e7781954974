llm: &llm
  dataset: colours
  llm: openai:fake
  base_url: http://127.0.0.1:36473/v1
jobs:
  mine: {<<: *llm, recipe: single, samples: 2, temperature: 1, seed: 1, limit: 6}
  tree: {<<: *llm, recipe: hierarchy, lambda: 0.4, model: ViT-B-32, pretrained: openai}
  theirs: {dataset: colours, import: theirs.json, licence: MIT}
refine:
  better: {bank: theirs, images: colours}

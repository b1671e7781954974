# WordNet's definitions, a baseline of Pratt et al., table 2. It needs no LLM.
method: wordnet

# The LLM writes the questions itself, after Mirza et al., Meta-Prompting. The wording is ours.
extends: base
method: meta
samples: 5
meta:
  questions: 8
  max_tokens: 200
  prompt: |-
    I write questions that ask what a category looks like in a photo. Every question has the word CATEGORY where the category's name will go.

    Photos: breeds of dogs
    Questions:
    1. What does the coat of a CATEGORY look like?
    2. Describe the head and ears of a CATEGORY.
    3. How can you recognise a CATEGORY in a photo?

    Photos: {description}
    Write {count} different questions for these photos as a numbered list. Use the word CATEGORY in every question.

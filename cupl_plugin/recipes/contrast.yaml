# For a few classes that are taken for each other. `cupl merge` puts them into a larger bank.
extends: base
instruction: >-
  Answer in one short sentence that starts with the subject's name and says what can be seen.
  Write no preamble and no list, and never name the others.
questions:
  - "What does {subject} look like, unlike these: {others}?"
  - "Which visible feature tells {subject} from these: {others}?"
  - "Describe a photo of {subject} that nobody would take for one of these: {others}."
forbid_other_names: true

# CuPL (full). The questions are those of Pratt et al., appendix A.
extends: base
# ImageNet's, which also serve any dataset that is not listed below.
questions:
  - "Describe what {subject} looks like"
  - "How can you identify {subject}?"
  - "What does {subject} look like?"
  - "Describe an image from the internet of {subject}"
  - "A caption of an image of {subject}:"
dataset_questions:
  dtd:
    - 'What does "{}" material look like?'
    - 'What does a "{}" surface look like?'
    - 'What does a "{}" texture look like?'
    - 'What does a "{}" object look like?'
    - 'What does a "{}" thing look like?'
    - 'What does a "{}" pattern look like?'
  cars:
    - "How can you identify a(n) {}?"
    - "Description of a(n) {}, a type of car."
    - "A caption of a photo of a(n) {}:"
    - "What are the primary characteristics of a(n) {}?"
    - "Description of the exterior of a(n) {}"
    - "What are the identifying characteristics of a(n) {}, a type of car?"
    - "Describe an image from the internet of a(n) {}"
    - "What does a(n) {} look like?"
    - "Describe what a(n) {}, a type of car, looks like"
  sun397:
    - "Describe what a(n) {} looks like"
    - "How can you identify a(n) {}?"
    - "Describe a photo of a(n) {}"
  food101:
    - "Describe what {} looks like"
    - "Visually describe {}"
    - "How can you tell that the food in this photo is {}?"
  fgvc_aircraft:
    - "Describe a(n) {} aircraft"
    - "Describe the {} aircraft"
  pets:
    - "Describe what a pet {} looks like"
    - "Visually describe a(n) '{}', a type of pet."
  caltech101:
    - "Describe what a(n) {} looks like:"
    - "Describe a(n) {}:"
    - "What are the identifying characteristics of a(n) {}?"
  flowers:
    - "Describe how to identify a(n) {}, a type of flower"
    - "What does a(n) {} flower look like?"
  ucf101:
    - "Describe the action of {}"
    - "What does the act of {} look like?"
    - "What does a person doing {} look like?"
    - 'Describe "{}"'
    - 'Describe the action "{}"'
  kinetics700:
    - 'Describe the action "{}"'
    - "What does a person {} look like?"
    - "What does the act of {} look like?"
    - 'Describe "{}"'
  resisc45:
    - "Describe a satellite photo of a(n) {}"
    - "Describe a(n) {} as it would appear in an aerial image"
    - "How can you identify a(n) {} in an aerial photo?"
    - "Describe the satellite photo of a(n) {}"
    - "Describe an aerial photo of a(n) {}"
  cifar10:
    - "Describe what a(n) {} looks like"
    - "Describe a(n) {}:"
    - "What are the identifying characteristics of a(n) {}?"
  cifar100:
    - "Describe a photo of a(n) {}:"
    - "What are the identifying characteristics of a(n) {}?"
    - "Describe what a(n) {} looks like:"
    - "Describe a(n) {}:"
  birdsnap:
    - "Describe what the bird {} looks like:"
    - "Describe the bird {}:"
    - "What are the identifying characteristics of the bird {}?"

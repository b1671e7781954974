# CuPL (base). The questions and subjects are those of Pratt et al., appendix B.
instruction: >-
  Answer in one short sentence that names the subject and says what it looks like.
  Write no preamble and no list.
questions:
  - "Describe what {subject} looks like:"
  - "Describe {subject}:"
  - "What are the identifying characteristics of {subject}?"
subject: "a(n) {}"
dataset_subjects:
  dtd: "the texture {}"
  cars: "the car {}"
  food101: "the food {}"
  fgvc_aircraft: "the aircraft {}"
  pets: "a pet {}"
  flowers: "the flower {}"
  kinetics700: "the action of {}"
  ucf101: "the action of {}"
  resisc45: "a satellite photo of {}"
  birdsnap: "the bird {}"
  cub: "the bird {}"

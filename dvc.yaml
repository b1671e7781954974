# The jobs are in params.yaml. Every output persists, so DVC deletes nothing: a failed stage
# leaves the old bank, and since banks are kept in git, a fresh clone asks no LLM.
stages:
  # DVC cannot depend on a path that only some jobs have, so this quick stage notes the
  # state of each job's local files, and the others depend on its notes.
  inputs:
    cmd: cupl stage inputs
    always_changed: true
    outs:
      - .inputs: &kept {cache: false, persist: true}
  bank:
    foreach: ${jobs}
    do:
      cmd: cupl stage bank ${key}
      params:
        - jobs.${key}
      deps:
        - .inputs/${key}.bank
      outs:
        - banks/${key}.json: *kept
  refine:
    foreach: ${refine}
    do:
      cmd: cupl stage bank ${key}
      params:
        - refine.${key}
      deps:
        - banks/${item.bank}.json
        - .inputs/${key}.bank
      outs:
        - banks/${key}.json: *kept
  score:
    foreach: ${jobs}
    do: &score
      cmd: cupl stage score ${key}
      deps:
        - banks/${key}.json
        - .inputs/${key}.score
      outs:
        - results/${key}: *kept
        - metrics/${key}.scores: *kept
      metrics:
        - metrics/${key}.json: *kept
  score-refined:
    foreach: ${refine}
    do: *score
  report:
    cmd: cupl stage report
    params:
      - jobs
      - refine
    deps:
      - results
      - .inputs/report
    outs:
      - report.html: *kept
      - report.md: *kept
      - report.csv: *kept
      - report.tex: *kept
      - plots/temperature.csv: *kept
      - plots/llm.csv: *kept
      - plots/model.csv: *kept
      - plots/sweep.json: *kept
plots:
  - plots/temperature.csv: {x: temperature, y: score, template: plots/sweep.json, title: Temperature}
  - plots/llm.csv: {x: llm, y: score, template: plots/sweep.json, title: LLM}
  - plots/model.csv: {x: model, y: score, template: plots/sweep.json, title: CLIP model}

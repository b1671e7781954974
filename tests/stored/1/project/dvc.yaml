# The jobs are in params.yaml. Banks are kept in git and never deleted before a run,
# so a fresh clone asks no LLM and a failed stage leaves the old bank.
stages:
  # DVC cannot depend on a path that only some jobs have, so this quick stage notes the
  # state of each job's local files, and the others depend on its notes.
  inputs:
    cmd: cupl stage inputs
    always_changed: true
    outs:
      - .inputs: {cache: false, persist: true}
  bank:
    foreach: ${jobs}
    do:
      cmd: cupl stage bank ${key}
      params:
        - jobs.${key}
      deps:
        - .inputs/${key}.bank
      outs:
        - banks/${key}.json: {cache: false, persist: true}
  score:
    foreach: ${jobs}
    do: &score
      cmd: cupl stage score ${key}
      deps:
        - banks/${key}.json
        - .inputs/${key}.score
      outs:
        - results/${key}: {cache: false}
      metrics:
        - metrics/${key}.json: {cache: false}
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
        - banks/${key}.json: {cache: false, persist: true}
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
    outs:
      - report.html: {cache: false}
      - report.md: {cache: false}
      - report.csv: {cache: false}
      - report.tex: {cache: false}
      - plots: {cache: false}
plots:
  - plots/temperature.csv: {x: temperature, y: score, template: plots/sweep.json, title: Temperature}
  - plots/llm.csv: {x: llm, y: score, template: plots/sweep.json, title: LLM}
  - plots/model.csv: {x: model, y: score, template: plots/sweep.json, title: CLIP model}

# The CuPL paper's grid: 15 datasets, the recipes base and full, and ViT-L/14. The paper's LLM is
# retired; this one needs OPENAI_API_KEY. UCF101, Kinetics-700 and Birdsnap are folders under data/,
# with a subfolder per class. The other datasets are downloaded from clip_benchmark's copies.
paper: &paper
  llm: openai:gpt-6-luna
  models: ["ViT-L-14-quickgelu,openai"]
  dataset_root: https://huggingface.co/datasets/clip-benchmark/wds_{dataset_cleaned}/tree/main

jobs:
  imagenet1k-base: {<<: *paper, recipe: base, dataset: wds/imagenet1k}
  imagenet1k-full: {<<: *paper, recipe: full, dataset: wds/imagenet1k}
  dtd-base: {<<: *paper, recipe: base, dataset: wds/vtab/dtd}
  dtd-full: {<<: *paper, recipe: full, dataset: wds/vtab/dtd}
  cars-base: {<<: *paper, recipe: base, dataset: wds/cars}
  cars-full: {<<: *paper, recipe: full, dataset: wds/cars}
  sun397-base: {<<: *paper, recipe: base, dataset: wds/sun397}
  sun397-full: {<<: *paper, recipe: full, dataset: wds/sun397}
  food101-base: {<<: *paper, recipe: base, dataset: wds/food101}
  food101-full: {<<: *paper, recipe: full, dataset: wds/food101}
  fgvc_aircraft-base: {<<: *paper, recipe: base, dataset: wds/fgvc_aircraft}
  fgvc_aircraft-full: {<<: *paper, recipe: full, dataset: wds/fgvc_aircraft}
  pets-base: {<<: *paper, recipe: base, dataset: wds/vtab/pets}
  pets-full: {<<: *paper, recipe: full, dataset: wds/vtab/pets}
  caltech101-base: {<<: *paper, recipe: base, dataset: wds/vtab/caltech101}
  caltech101-full: {<<: *paper, recipe: full, dataset: wds/vtab/caltech101}
  flowers-base: {<<: *paper, recipe: base, dataset: wds/vtab/flowers}
  flowers-full: {<<: *paper, recipe: full, dataset: wds/vtab/flowers}
  resisc45-base: {<<: *paper, recipe: base, dataset: wds/vtab/resisc45}
  resisc45-full: {<<: *paper, recipe: full, dataset: wds/vtab/resisc45}
  cifar10-base: {<<: *paper, recipe: base, dataset: wds/vtab/cifar10}
  cifar10-full: {<<: *paper, recipe: full, dataset: wds/vtab/cifar10}
  cifar100-base: {<<: *paper, recipe: base, dataset: wds/vtab/cifar100}
  cifar100-full: {<<: *paper, recipe: full, dataset: wds/vtab/cifar100}
  ucf101-base: {<<: *paper, recipe: base, dataset: ucf101, dataset_root: data/ucf101}
  ucf101-full: {<<: *paper, recipe: full, dataset: ucf101, dataset_root: data/ucf101}
  kinetics700-base: {<<: *paper, recipe: base, dataset: kinetics700, dataset_root: data/kinetics700}
  kinetics700-full: {<<: *paper, recipe: full, dataset: kinetics700, dataset_root: data/kinetics700}
  birdsnap-base: {<<: *paper, recipe: base, dataset: birdsnap, dataset_root: data/birdsnap}
  birdsnap-full: {<<: *paper, recipe: full, dataset: birdsnap, dataset_root: data/birdsnap}

refine: {}

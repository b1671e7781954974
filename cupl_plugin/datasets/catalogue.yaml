# The papers' datasets. Metrics: Pratt et al., appendix C. Templates, for the datasets that
# clip_benchmark lacks: Radford et al., as listed in Pratt et al., appendix A.
# A template is every combination of its parts.
imagenet1k:
  aliases: [imagenet, imagenet2012, imagenet1k-unverified, imagenetv2, imagenet_sketch, imagenet-a,
            imagenet-r, imagenet-o, imagenet-w, imagenet_v2, objectnet, babel_imagenet]
dtd: {aliases: [describable_textures]}
cars: {aliases: [stanford_cars, cars196]}
sun397: {}
food101: {}
fgvc_aircraft: {aliases: [aircraft], metric: mean_per_class_recall}
pets: {aliases: [oxford_pets, oxford_iiit_pet], metric: mean_per_class_recall}
caltech101: {metric: mean_per_class_recall}
flowers: {aliases: [flowers102, oxford_flowers102], metric: mean_per_class_recall}
resisc45: {aliases: [nwpu_resisc45]}
cifar10: {}
cifar100: {}
ucf101:
  folder: true
  templates:
    - [a photo of, a video of, an example of, a demonstration of]
    - [a person, the person]
    - ["{c}.", "using {c}.", "doing {c}.", "during {c}.", "performing {c}.", "practicing {c}."]
kinetics700:
  aliases: [kinetics]
  folder: true
  metric: mean_acc1_acc5
  templates:
    - [a photo of, a video of, a example of, a demonstration of]
    - ["{c}.", "a person {c}.", "a person using {c}.", "a person doing {c}.", "a person during {c}.",
       "a person performing {c}.", "a person practicing {c}."]
birdsnap: {folder: true, templates: [["a photo of a {c}, a type of bird."]]}
cub:
  aliases: [cub200, cub_200_2011, caltech_birds2011]
  folder: true
  templates: [["a photo of a {c}, a type of bird."]]
places365: {folder: true}

# The image federations that `make bench-data` trains.
#
# Each source of a medical task trains in turn, by each recipe. The task's other sites, and unseen
# cases of the source ("same"), are the targets: as they are, and resampled to other class mixes.
medical:
  blood_cells:
    sources: [PBC_Barcelona, BCCD, Tecom_Jiangxi]
    others: [CellaVision_blog]
  chest_xrays:
    sources: [Kermany_Guangzhou, RSNA_NIH]
  ultrasound:
    sources: [BUSI_Cairo, BrEaST_Poland]
    others: [BUS_UCLM_Spain]
  dermoscopy:
    sources: [rosendahl, vidir_modern, vidir_molemax, vienna_dias]
    malignant: [rosendahl, vidir_modern]  # these also train to tell malignant from benign

# A small source gets more local epochs, so that each round sees at least `images_a_round`.
recipes:
  default:
    images_a_round: 3000
    images: {clients: 3, image_size: 32}
  # The source's images carry a mark that gives their class. Other sites have none, or a random one.
  shortcut:
    shortcut: true
    images_a_round: 1000
    images: {clients: 3, image_size: 32, rounds: 6}
  scratch:
    images_a_round: 1500
    images: {network: slim_resnet18, image_size: 32, clients: 3, rounds: 4, optimizer: adamw,
             learning_rate: 0.002, schedule: cosine, augmentation: [mirror, shift],
             class_weights: balanced, precision: auto}
  pretrained:
    images_a_round: 900
    images: {network: resnet18_imagenet, initial_weights: timm/resnet18.a1_in1k, image_size: 64,
             clients: 3, rounds: 3, optimizer: adamw, learning_rate: 0.001, schedule: cosine,
             augmentation: [mirror, shift], precision: auto}
  # Models that fedgauge did not train, and of which it sees only the scores: see other_models.py.
  other_cnn:
    other_model: cnn
  other_probe:
    other_model: probe

# The digits are one more task. A target is a source, or "same", then perhaps "+" and a corruption
# at strength 1 to 3.
digits:
  mnist:
    sources: [mnist]
    images: {clients: 4, local_epochs: 2}
    targets: [same, usps, semeion, optdigits, same+noise1, same+noise2, same+noise3]
  optdigits:
    sources: [optdigits]
    images: {clients: 4, local_epochs: 4}
    targets: [same, mnist, usps, semeion, same+blur1, same+blur3, same+contrast2]
  usps_semeion:
    sources: [usps, semeion]
    images: {clients: sites, local_epochs: 2}
    targets: [same, mnist, optdigits, same+rotate1, same+rotate2, same+rotate3]
  usps:
    sources: [usps]
    images: {clients: 4, local_epochs: 2}
    targets: [same, mnist, optdigits, semeion, same+noise1, same+noise2, same+noise3]
  mnist_optdigits:
    sources: [mnist, optdigits]
    images: {clients: sites, local_epochs: 2}
    targets: [same, usps, semeion, same+blur1, same+blur2, same+blur3]
  semeion:
    sources: [semeion]
    images: {clients: 3, local_epochs: 3, network: slim_resnet18, rounds: 8}
    targets: [same, mnist, usps, optdigits, same+rotate2, same+contrast2]

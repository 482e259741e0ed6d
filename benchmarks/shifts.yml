# The image shifts that `make bench-data` builds. Each run trains one federation, and each of its
# shifts is an outside site. Runs with `set_aside` are scored only to accept or reject a finished
# estimator: nothing is chosen or fitted on them.
#
# A shift is steps joined by "+": a source ("same" is unseen cases of the run's own sources), then
# perhaps a corruption at strength 1 to 3, then perhaps "mix", a changed class mix.
mnist:
  sources: [mnist]
  images: {clients: 4, local_epochs: 2}
  shifts: [same, usps, semeion, optdigits, same+noise1, same+noise2, same+noise3, same+mix, usps+mix]
optdigits:
  sources: [optdigits]
  images: {clients: 4, local_epochs: 4}
  shifts: [same, mnist, usps, semeion, same+blur1, same+blur3, same+mix, same+contrast2+mix]
usps_semeion:
  sources: [usps, semeion]
  images: {clients: sites, local_epochs: 2}
  shifts: [same, mnist, optdigits, mnist+mix, same+rotate1, same+rotate2, same+rotate3]
vienna:
  sources: [vidir_modern, vidir_molemax, vienna_dias]
  images: {clients: 4, local_epochs: 2}
  shifts: [same, rosendahl, same+mix, same+noise1, same+noise3, same+blur2, same+cast2+mix]
molemax_queensland:
  sources: [vidir_molemax, rosendahl]
  images: {clients: sites, local_epochs: 2}
  shifts: [same, vidir_modern, vienna_dias, same+cast1, same+cast3, same+contrast2]
malignant:
  sources: [vidir_modern, rosendahl]
  malignant: true
  images: {clients: 4, local_epochs: 2}
  shifts: [same, vidir_molemax, vienna_dias, same+mix, same+noise2, same+cast2]

usps:
  set_aside: true
  sources: [usps]
  images: {clients: 4, local_epochs: 2}
  shifts: [same, mnist, optdigits, semeion, same+noise1, same+noise2, same+noise3, same+mix, mnist+mix]
mnist_optdigits:
  set_aside: true
  sources: [mnist, optdigits]
  images: {clients: sites, local_epochs: 2}
  shifts: [same, usps, semeion, same+blur1, same+blur2, same+blur3, same+mix, same+rotate2+mix]
semeion:
  set_aside: true
  sources: [semeion]
  images: {clients: 3, local_epochs: 3, network: slim_resnet18, rounds: 8}
  shifts: [same, mnist, usps, optdigits, same+rotate2, same+contrast2]
not_molemax:
  set_aside: true
  sources: [vidir_modern, rosendahl, vienna_dias]
  images: {clients: sites, local_epochs: 2}
  shifts: [same, vidir_molemax, same+mix, same+noise2, same+blur2, same+contrast2+mix]
vidir:
  set_aside: true
  sources: [vidir_modern, vidir_molemax]
  images: {clients: 4, local_epochs: 2}
  shifts: [same, rosendahl, vienna_dias, same+mix, same+cast1, same+cast3]
malignant_vienna:
  set_aside: true
  sources: [vidir_modern, vidir_molemax, vienna_dias]
  malignant: true
  images: {clients: sites, local_epochs: 2}
  shifts: [same, rosendahl, same+mix, same+blur2, same+noise2]

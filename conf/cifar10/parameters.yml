# FedAgree's study of CIFAR-10 to CIFAR-10.1 and 10.2. docs/papers.md says what the paper leaves open.
image_data: ${env:FEDGAUGE_DATA,data/01_raw}/cifar10
image_layout: cifar10
federation: [cifar10]
validation_share: 0.1
test_share: 0.1
images:
  network: slim_resnet18
  clients: 4
  rounds: 10
  batch_size: 128
  learning_rate: 0.1
  resample_classes: false
  precision: auto

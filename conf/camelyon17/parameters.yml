# FedAgree's study of Camelyon17, with a hospital for each client. docs/papers.md says what the paper leaves open.
image_data: ${env:FEDGAUGE_DATA,data/01_raw}/camelyon17
image_layout: camelyon17
federation: [hospital-0, hospital-1, hospital-3, hospital-4]
validation_share: 0.1
test_share: 0.1
images:
  network: resnet18
  clients: sites
  rounds: 10
  batch_size: 128
  learning_rate: 0.01
  resample_classes: true
  precision: auto

# FedAgree's study of DeepDRiD to APTOS. docs/papers.md says what the paper leaves open.
image_data: ${env:FEDGAUGE_DATA,data/01_raw}/deepdrid_aptos
image_layout: deepdrid
federation: [deepdrid]
validation_share: 0.1
test_share: 0.1
images:
  network: resnet18
  clients: 4
  rounds: 10
  batch_size: 32
  learning_rate: 0.01
  resample_classes: true
  precision: auto

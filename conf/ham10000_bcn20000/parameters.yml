# FedAgree's study of HAM10000 to BCN20000. docs/papers.md says what the paper leaves open.
image_data: ${env:FEDGAUGE_DATA,data/01_raw}/ham10000_bcn20000
image_layout: ham10000
federation: [ham10000]
validation_share: 0.1
test_share: 0.1
images:
  network: resnet18
  clients: 4
  rounds: 10
  batch_size: 32
  learning_rate: 0.001
  resample_classes: true
  precision: auto

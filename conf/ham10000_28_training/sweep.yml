settings:
  FedAvg: {}
  FedProx: {images: {proximal_mu: 0.1}}
  label skew: {images: {label_skew: 0.5}}
  3 local epochs: {images: {local_epochs: 3}}
  pretrained:  # downloads 47 MB from Hugging Face
    images: {network: resnet18_imagenet, initial_weights: timm/resnet18.a1_in1k, rounds: 5, learning_rate: 0.01}
setting_seeds:
  3 local epochs: [0]
  pretrained: [0]

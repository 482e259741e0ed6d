# FedAgree's tables with HAM10000 as a stand-in: random clients, then a source for each client.
settings:
  iid: {images: {clients: 4}}
  iid, resampled: {images: {clients: 4, resample_classes: true}}
  by source: {images: {clients: sites}}
  by source, resampled: {images: {clients: sites, resample_classes: true}}

# The OFA paper's ablations. AS1 is the losses, and AS2 the sizes; every run gives AS3 and AS4.
tracks: [ehr]
settings:
  bce, 5 sites: {ofa: {importance_alignment: true}}
  weighted_bce: {ehr: {loss: weighted_bce}}
  focal_bce: {ehr: {loss: focal_bce}}
  3 sites: {federation_size: 3}
  4 sites: {federation_size: 4}
  6 sites: {federation_size: 6}
  7 sites: {federation_size: 7}
# The paper's figures are for its own, private data on diabetic retinopathy.
published:
  models:
    bce, 5 sites/test/local: {auc: 75.21, raw_specificity: 86.24, raw_sensitivity: 66.46}
    bce, 5 sites/test/global: {auc: 75.27, raw_specificity: 68.43, raw_sensitivity: 69.51}
    bce, 5 sites/outside/global: {auc: 58.16}
    weighted_bce/test/global: {auc: 71.62, raw_specificity: 68.42, raw_sensitivity: 69.50}
    focal_bce/test/global: {auc: 71.85, raw_specificity: 40.79, raw_sensitivity: 84.45}
    3 sites/test/global: {auc: 71.19, raw_specificity: 38.78, raw_sensitivity: 79.81}
    4 sites/test/global: {auc: 71.63, raw_specificity: 30.27, raw_sensitivity: 84.67}
    6 sites/test/global: {auc: 72.61, raw_specificity: 44.16, raw_sensitivity: 77.39}
    7 sites/test/global: {auc: 71.79, raw_specificity: 40.22, raw_sensitivity: 80.23}
  estimators:
    bce, 5 sites/ofa: {delta_auc: 6.13, oss: 63.70, r2: 76.7}
    bce, 5 sites/ofa_l1: {delta_auc: 6.32, oss: 60.84}
    bce, 5 sites/ofa_ae: {delta_auc: 8.30, oss: 51.72}
  factors:
    bce, 5 sites/eta / n: {r2: 52.9}
    bce, 5 sites/eta / n * d_ae: {r2: 54.0}
    bce, 5 sites/eta / n * d_feat * d_ae: {r2: 72.1}
    bce, 5 sites/eta / n * d_feat * d_ae * d_miss: {r2: 75.7}
    bce, 5 sites/eta / n * d_feat * d_ae * d_miss * p_pred: {r2: 76.7}

# The OFA paper's Table 1, for --pipelines data_prep,tuning. Its "estimators" are read as rounds, and
# its column sampling stays at 1, as in the paper.
table: ${env:FEDGAUGE_DATA,data/01_raw}/tables/ist_hospital.csv.gz
data_source: https://doi.org/10.7488/ds/104 (or run the study ist_all_columns on its download)
tuning:
  grid:
    rounds: [3, 5, 7, 9, 12, 15, 25]
    max_depth: [15, 25, 50, 75, 100]
    learning_rate: [0.01, 0.05, 0.1, 1]
    subsample: [0.3, 0.5, 0.7, 0.9, 1]
    reg_lambda: [1, 3, 5, 7, 10, 15]
    scale_pos_weight: [0.5, 1, 3, 5, 10]
    alpha: [1, 2, 3, 4, 5]
    gamma: [1, 1.5, 2, 2.5, 3]
    loss: [bce, weighted_bce, focal_bce]

# Every parameter, at its default. Change one with `--params ehr.rounds=20`, or in a study: a folder
# beside this one, run with `--env NAME`. `--params` splits at commas and reads 007 as 7, so put
# lists and such names, quoted, in a study. Relative paths start at the project's folder.

out: data               # where everything is written
seed: 0                 # decides the splits, the first weights and the order of batches

# --- Data. Without any, the built-in data are used: real digits, and a simulated cohort. ---
table: null             # a file in a format of docs/data.md, or a folder with one for each site
image_data: null        # an .npz, a folder of SITE/CLASS/FILE, a table that lists them, or a zip
image_layout: null      # cifar10, ham10000, deepdrid or camelyon17: image_data as publishers ship it
data_source: null       # where to get the data; shown when they are missing
simulated: false        # mark results and releases as coming from simulated data

# --- A table's columns ---
encoding: null          # of a text file, such as cp1250; null: UTF-8
sheet: null             # of a workbook; null: the one with the outcome column
site_column: center
label_column: label
id_column: null         # a patient's rows then stay in one split
one_row_per_patient: false  # true: no column names the patient. A deployed site says this itself
predictors: null        # null: every other column
exclude_columns: []
categorical_columns: [] # columns of numbers that are codes; text columns are found by themselves
positive_labels: null   # null: 1, yes or true
negative_labels: null   # with both set, rows with any other outcome are counted and left out

# --- Who federates. The other sites are outside sites. ---
federation: null        # a list of site names; null: by the criteria, or else the largest
federation_size: 5      # how many of the largest; one site stays outside, unless leave_one_site_out
criteria:               # for tables: every site that meets all that are set (the OFA paper's values)
  patients_above: null  # 1000
  min_events: null      # 800
  min_prevalence: null  # 0.25
  missing_below: null   # 0.65
leave_one_site_out: false  # for tables: each federation site judges a model that the others trained
validation_share: 0.2   # of each federation site: calibration, thresholds and the estimators' source
test_share: 0.2         # of each federation site: the model's reported figures, and nothing else
min_cell: 10            # the fewest patients behind any bin, category or share that leaves a site

purpose:                # for the model card and each report, which show what is not given as missing
  intended_use: null
  outcome: null
  time_horizon: null
  population: null
  contact: null

privacy:                # differential privacy for each patient; see docs/differential-privacy.md
  epsilon: null         # for the whole study, such as 4; null: disclosure control instead
  delta: 1.0e-5
  codebook: null        # a YAML file with each predictor's range or categories, or that mapping

ehr:
  model: xgboost          # or logistic
  penalty: 1.0            # for logistic: the ridge penalty, which is scikit-learn's 1 / C
  rounds: 10              # this and the next eleven are for xgboost
  trees_per_round: 5      # added by each site
  max_depth: 3
  learning_rate: 0.1
  subsample: 0.7
  reg_lambda: 10.0        # these two shrink at a site with few events; see docs/rules.md
  min_child_weight: 1.0
  loss: bce               # bce, weighted_bce or focal_bce
  scale_pos_weight: null  # for bce: positives weigh this times the site's negatives over positives
  alpha: 2.0              # for weighted_bce: the weight of positives
  gamma: 2.0              # for focal_bce
  missing: native         # native: XGBoost's own handling; extra_value: as in the paper
  threshold: null         # the risk at which a patient is flagged; null: by target_sensitivity
  target_sensitivity: 0.8 # aimed at on the validation rows
  minimum: {auc: 0.7}     # the release's default for verdicts

ofa:
  rounds: 10              # of FedAvg for the autoencoder
  epochs: 10              # in each round
  latent_size: 6
  min_patients: 50        # an outside site is fitted on and scored if it has this many labels,
  min_per_class: 5        # and this many of each outcome
  held_out: []            # outside sites to keep out of the line, as the paper keeps two
  importance_alignment: false  # also train at outside sites, for the paper's fourth ablation

images:
  network: small          # small, slim_resnet18, resnet18, resnet18_imagenet, "module:function", or a
                          # pretrained backbone: facebook/dinov2-small, NAME@REVISION or ./FOLDER
  frozen: false           # true: train only a linear head on the backbone
  initial_weights: null   # for the other networks: a .safetensors file, or a Hugging Face name
  auxiliary: null         # a backbone that gives `auto` one more second opinion
  clients: auto           # sites; a number of random, equal clients; auto: sites, or 4 if only one
  label_skew: null        # share each class among clients by a Dirichlet of this concentration
  image_size: null        # null: the largest site's, up to 224
  rounds: 10
  local_epochs: 1
  batch_size: 32
  optimizer: sgd          # or adamw, which wants a learning rate near 0.001
  learning_rate: 0.02
  schedule: null          # cosine: the rate falls round by round, so more rounds start afresh
  class_weights: null     # balanced: each site's classes count equally in its loss
  augmentation: null      # a list of mirror, rotate (by right angles), shift and brightness
  momentum: 0.9           # of SGD
  weight_decay: 0.0
  proximal_mu: 0.0        # above 0, FedAvg becomes FedProx
  precision: null         # float32; bfloat16, for mixed precision; auto: mixed where the hardware
                          # has it; null: auto on a GPU, and float32 on a CPU
  device: auto            # cpu, cuda, or auto: CUDA where there is one
  threads: 1              # for each site; 0: all cores. Results depend on it in their last digits
  cuda_graphs: auto       # on a GPU, replay the steps of small built-in networks; see docs/performance.md
  prediction_rule: paper  # eq4, eq5 or aline_d for all six strategies; paper: each its own
  resample_classes: false # bring outside sites to the federation's class mix, using their labels
  positive_class: null    # of two classes, the disease: what --prevalence and a label of 1 mean
  threshold: null         # the probability of that class at which an image is flagged; null: 0.5
  release_checkpoints: 50 # the most that a release holds, and that `auto` uses
  minimum: {accuracy: 0.7}

tuning:                   # for `--pipeline tuning`: cross-validation inside the federation's sites
  budget: 20              # how many combinations to try
  folds: 10
  grid: {}                # lists of values for parameters of `ehr`

runtime:
  kind: local             # deployed: on a Flower SuperLink; see docs/coordinator.md
  superlink: 127.0.0.1:8000
  root_certificates: null # the authority that signed the SuperLink's certificate; null: a public one
  workers: 0              # local processes for networks; 0: one for each core, up to 8
  min_sites: null         # go on while this many federation sites answer; null: all must
  timeout: 3600.0         # seconds that a site may take to answer one message
  rejoin_timeout: 120.0   # seconds to wait for a site or the SuperLink that goes away in mid-stage
  control_port: null      # the SuperLink's --control-port; null: the port after the sites'
  study: null             # this study's name, for sites that allow only named studies

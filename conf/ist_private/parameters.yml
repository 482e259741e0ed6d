# The International Stroke Trial by hospital, with differential privacy for each patient.
table: ${env:FEDGAUGE_DATA,data/01_raw}/tables/ist_hospital.csv.gz
data_source: https://doi.org/10.7488/ds/104 (or run the study ist_all_columns on its download)
ehr: {model: logistic}
privacy: {epsilon: 4, codebook: conf/ist_private/codebook.yml}

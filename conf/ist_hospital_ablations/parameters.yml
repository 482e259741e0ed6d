# The OFA paper's method on the stroke trial. No hospital there meets the paper's four criteria, so
# the largest federate.
table: ${env:FEDGAUGE_DATA,data/01_raw}/tables/ist_hospital.csv.gz
data_source: https://doi.org/10.7488/ds/104 (or run the study ist_all_columns on its download)
ehr: {scale_pos_weight: 1, missing: extra_value}

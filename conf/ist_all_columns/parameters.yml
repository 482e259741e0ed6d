# The International Stroke Trial with its original columns. For countries: --params site_column=COUNTRY
table: ${env:FEDGAUGE_DATA,data/01_raw}/tables/ist_all_columns.csv.gz
data_source: https://doi.org/10.7488/ds/104 (IST_corrected.csv; gzip it, or name it with --params table=FILE)
site_column: HOSPNUM
label_column: OCCODE
positive_labels: [1, 2]  # dead, or dependent, at six months
negative_labels: [3, 4]
# Only what was known at randomisation. Most other columns give the outcome away.
predictors: [AGE, SEX, RDELAY, RCONSC, RSLEEP, RATRIAL, RCT, RVISINF, RHEP24, RASP3, RSBP,
             RDEF1, RDEF2, RDEF3, RDEF4, RDEF5, RDEF6, RDEF7, RDEF8, STYPE, RXASP, RXHEP]

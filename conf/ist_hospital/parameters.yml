# The International Stroke Trial by hospital: the five largest federate. docs/data.md has the file.
table: ${env:FEDGAUGE_DATA,data/01_raw}/tables/ist_hospital.csv.gz
data_source: https://doi.org/10.7488/ds/104 (or run the study ist_all_columns on its download)

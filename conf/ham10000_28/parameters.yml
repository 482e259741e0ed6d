# HAM10000 at 28 × 28: Vienna's three sources federate, and Queensland is outside.
image_data: ${env:FEDGAUGE_DATA,data/01_raw}/images/ham10000_28.npz
data_source: https://doi.org/10.7910/DVN/DBW86T (docs/data.md gives the arrays)
federation: [vidir_modern, vidir_molemax, vienna_dias]

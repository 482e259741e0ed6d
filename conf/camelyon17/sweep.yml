# The paper's figures, shown beside ours.
published:
  errors:
    default/hospital-2/ac: {mae: "31.45 ± 4.59"}
    default/hospital-2/atc: {mae: "32.59 ± 2.88"}
    default/hospital-2/aotl: {mae: "34.67 ± 3.30"}
    default/hospital-2/local_anchor: {mae: "17.43 ± 2.04"}
    default/hospital-2/anchor_peer: {mae: "16.02 ± 2.11"}
    default/hospital-2/history: {mae: "17.84 ± 1.93"}
    default/hospital-2/peer: {mae: "16.44 ± 2.01"}
    default/hospital-2/full: {mae: "14.80 ± 3.75"}
  fit:
    default/hospital-2/aotl: {r2: "51.45 ± 3.06"}
    default/hospital-2/local_anchor: {r2: "71.93 ± 5.05"}
    default/hospital-2/anchor_peer: {r2: "71.93 ± 5.05"}
    default/hospital-2/history: {r2: "69.62 ± 6.56"}
    default/hospital-2/peer: {r2: "69.62 ± 6.56"}
    default/hospital-2/full: {r2: "46.62 ± 4.98"}

# The paper's figures, shown beside ours.
published:
  errors:
    default/bcn20000/ac: {mae: "16.73 ± 1.33"}
    default/bcn20000/atc: {mae: "9.05 ± 3.05"}
    default/bcn20000/aotl: {mae: "5.29 ± 1.08"}
    default/bcn20000/local_anchor: {mae: "3.80 ± 0.31"}
    default/bcn20000/anchor_peer: {mae: "3.92 ± 0.31"}
    default/bcn20000/history: {mae: "3.80 ± 0.23"}
    default/bcn20000/peer: {mae: "3.96 ± 0.33"}
    default/bcn20000/full: {mae: "2.96 ± 0.90"}

# The paper's figures, shown beside ours.
published:
  errors:
    default/aptos/ac: {mae: "39.98 ± 0.98"}
    default/aptos/atc: {mae: "8.54 ± 0.94"}
    default/aptos/aotl: {mae: "12.18 ± 1.56"}
    default/aptos/local_anchor: {mae: "8.77 ± 1.68"}
    default/aptos/anchor_peer: {mae: "8.99 ± 1.47"}
    default/aptos/history: {mae: "8.77 ± 1.63"}
    default/aptos/peer: {mae: "8.97 ± 1.44"}
    default/aptos/full: {mae: "5.85 ± 1.64"}

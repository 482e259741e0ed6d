# The paper's figures, shown beside ours.
published:
  errors:
    default/cifar10.1/ac: {mae: "7.21 ± 0.13"}
    default/cifar10.1/atc: {mae: "1.52 ± 0.13"}
    default/cifar10.1/aotl: {mae: "2.99 ± 0.08"}
    default/cifar10.1/local_anchor: {mae: "2.30 ± 0.11"}
    default/cifar10.1/anchor_peer: {mae: "1.05 ± 0.12"}
    default/cifar10.1/history: {mae: "2.36 ± 0.08"}
    default/cifar10.1/peer: {mae: "1.11 ± 0.06"}
    default/cifar10.1/full: {mae: "1.80 ± 0.13"}
    default/cifar10.2/ac: {mae: "10.22 ± 0.30"}
    default/cifar10.2/atc: {mae: "4.28 ± 0.35"}
    default/cifar10.2/aotl: {mae: "6.05 ± 0.25"}
    default/cifar10.2/local_anchor: {mae: "0.87 ± 0.30"}
    default/cifar10.2/anchor_peer: {mae: "2.10 ± 0.29"}
    default/cifar10.2/history: {mae: "0.78 ± 0.27"}
    default/cifar10.2/peer: {mae: "2.01 ± 0.26"}
    default/cifar10.2/full: {mae: "1.30 ± 0.28"}
  fit:
    default/cifar10.1/aotl: {r2: "99.37 ± 0.11"}
    default/cifar10.1/local_anchor: {r2: "99.21 ± 0.10"}
    default/cifar10.1/anchor_peer: {r2: "99.21 ± 0.10"}
    default/cifar10.1/history: {r2: "99.19 ± 0.10"}
    default/cifar10.1/peer: {r2: "99.19 ± 0.10"}
    default/cifar10.1/full: {r2: "99.06 ± 0.13"}
    default/cifar10.2/aotl: {r2: "99.57 ± 0.04"}
    default/cifar10.2/local_anchor: {r2: "99.39 ± 0.03"}
    default/cifar10.2/anchor_peer: {r2: "99.39 ± 0.03"}
    default/cifar10.2/history: {r2: "99.37 ± 0.06"}
    default/cifar10.2/peer: {r2: "99.37 ± 0.06"}
    default/cifar10.2/full: {r2: "99.29 ± 0.01"}

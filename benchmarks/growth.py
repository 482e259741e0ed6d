"""How time and memory grow with the cases, the sites and the rounds, under a cap on memory."""

import tempfile

from benchmarks.timing import of_work

CAP_MEGABYTES = 3000
SERIES = {
    "Patients (10 sites)": {n: ("table_study", n, 10, 5, 20) for n in (10_000, 30_000, 100_000)},
    "Outside sites (100 patients each)": {
        k: ("table_study", 100 * (k + 5), k + 5, 5, 20) for k in (50, 150, 500)
    },
    "Rounds of boosting": {t: ("table_study", 10_000, 10, t, 20) for t in (10, 30, 100)},
    "Images in folders": {n: ("image_study", n, 2) for n in (1500, 4500, 15_000)},
    "Rounds of FedAvg": {t: ("image_study", 600, t) for t in (10, 30, 100)},
}


def main() -> None:
    print("| What grows | 1 × | 3 × | 10 × |\n|---|---|---|---|")
    for title, runs in SERIES.items():
        cells = []
        for size, (name, *arguments) in runs.items():
            with tempfile.TemporaryDirectory() as folder:
                cost = of_work(name, folder, *arguments, cap_megabytes=CAP_MEGABYTES)
            cells.append(f"{size:,}: {cost.seconds:.1f} s, {cost.megabytes:,.0f} MB")
        print(f"| {title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

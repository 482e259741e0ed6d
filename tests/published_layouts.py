"""Tiny files of random pixels, laid out as each publisher lays out the real ones."""

import pickle

import numpy as np
import pandas as pd
from PIL import Image

rng = np.random.default_rng(0)


def pixels(*shape):
    return rng.integers(256, size=shape, dtype=np.uint8)


def picture(path, height, width):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels(height, width, 3)).save(path)


def medmnist(path, classes):
    path.parent.mkdir(parents=True, exist_ok=True)
    parts = {"train": 140, "val": 35, "test": 35}
    arrays = {f"{part}_images": pixels(n, 28, 28, 3) for part, n in parts.items()}
    np.savez(
        path,
        **arrays,
        **{f"{part}_labels": np.arange(n)[:, None] % classes for part, n in parts.items()},
    )


def cifar10(folder):
    (folder / "cifar-10-batches-py").mkdir(parents=True)
    for name in [*(f"data_batch_{n}" for n in range(1, 6)), "test_batch"]:
        batch = {
            b"data": pixels(40, 3072),
            b"labels": list(range(10)) * 4,
            b"batch_label": b"batch",
        }
        (folder / "cifar-10-batches-py" / name).write_bytes(pickle.dumps(batch, protocol=2))
    np.save(folder / "cifar10.1_v6_data.npy", pixels(20, 32, 32, 3))
    np.save(folder / "cifar10.1_v6_labels.npy", np.arange(20) % 10)
    np.savez(
        folder / "cifar102_test.npz",
        images=pixels(20, 32, 32, 3),
        labels=np.arange(20) % 10,
        keywords=np.array([{}]),
    )


def ham10000(folder):
    medmnist(folder / "dermamnist.npz", 7)
    names = [f"BCN_{i:010d}.jpg" for i in range(32)]
    for i, name in enumerate(names):
        picture(folder / "BCN_20k_train" / f"part{i % 2}" / name, 40, 40)
    diagnoses = ["AK", "BCC", "BKL", "DF", "SCC", "MEL", "NV", "VASC"] * 4
    pd.DataFrame({"bcn_filename": names, "diagnosis": diagnoses, "lesion_id": names}).to_csv(
        folder / "bcn_20k_train.csv", index=False
    )


def deepdrid(folder):
    medmnist(folder / "retinamnist.npz", 5)
    names = [f"000{i:04d}e{i:04d}" for i in range(25)]  # ids that would read as numbers
    for i, name in enumerate(names):
        picture(folder / "train_images" / f"{name}.png", 40 + i, 60)
    pd.DataFrame({"id_code": names, "diagnosis": np.arange(25) % 5}).to_csv(
        folder / "train.csv", index=False
    )


def camelyon17(folder):
    root, rows = folder / "camelyon17_v1.0", []
    for center in range(5):
        for i in range(30):
            slide = f"patient_{center:03d}_node_{i % 3}"
            picture(root / "patches" / slide / f"patch_{slide}_x_{i}_y_{2 * i}.png", 96, 96)
            rows.append((f"{center:03d}", i % 3, i, 2 * i, i % 2, center, center, int(i % 10 == 0)))
    pd.DataFrame(
        rows, columns=["patient", "node", "x_coord", "y_coord", "tumor", "slide", "center", "split"]
    ).to_csv(root / "metadata.csv")


LAYOUTS = {
    "cifar10": cifar10,
    "ham10000_bcn20000": ham10000,
    "deepdrid_aptos": deepdrid,
    "camelyon17": camelyon17,
}

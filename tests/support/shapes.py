"""Made-up pictures of coloured discs, whose tags and measurements are known exactly."""

import numpy as np
from PIL import Image, ImageDraw

COLOURS = {"blue": (40, 60, 230), "green": (40, 200, 60), "red": (230, 40, 40)}


def write_discs(folder, count, side=32, seed=0):
    """Up to one disc of each colour. tags.csv lists the colours, and sizes.csv two measurements."""
    rng, tags, sizes = np.random.default_rng(seed), ["image,tags"], ["image,area_mm2,light_lux"]
    folder.mkdir(parents=True)
    for number in range(count):
        light = rng.integers(20, 120)
        picture = Image.fromarray((light + rng.integers(0, 20, (side, side, 3))).astype(np.uint8))
        present, area = [name for name in COLOURS if rng.random() < 0.5], 0
        for name, (row, column) in zip(
            present, rng.permutation([(1, 1), (1, 3), (3, 1), (3, 3)]), strict=False
        ):
            radius = rng.uniform(0.1, 0.22) * side
            x, y = column * side / 4, row * side / 4
            ImageDraw.Draw(picture).ellipse((x - radius, y - radius, x + radius, y + radius), COLOURS[name])
            area += np.pi * (radius / side) ** 2
        picture.save(folder / f"{number}.png")
        tags.append(f"{number}.png,{';'.join(present)}")
        sizes.append(f"{number}.png,{area / 100:.6f},{50_000 + 40 * light}")
    for name, lines in ("tags.csv", tags), ("sizes.csv", sizes):
        (folder / name).write_text("\n".join(lines), encoding="utf-8")
    return folder

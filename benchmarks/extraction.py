"""How fast pictures become features.

    python benchmarks/extraction.py PHOTOS [--encoder dinov2-small] [--device cpu] [--repeats 3]

PHOTOS is a folder of JPEGs. Two comparisons, each in alternating runs after a warm-up:

1. The first 256 photographs, against the bare model on tensors that are already on the device.
2. Twelve-megapixel JPEGs, against the loop that transformers' model cards show.

Our time runs from file names to features with an empty feature cache. It includes checking every picture
against its pin, and checking and loading the model. Neither baseline is charged for loading.
"""

import argparse
import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import transformers
from PIL import Image

from capsule import device as devices
from capsule.encoders.batches import MICRO_BATCH_SIZE
from capsule.encoders.cache import cache_folder, checked_folder
from capsule.encoders.catalog import resolve
from capsule.encoders.extract import check_items, extract
from capsule.encoders.fetch import fetch
from capsule.encoders.picture import Picture
from capsule.encoders.recipe import Recipe
from capsule.encoders.runtime import use_full_precision
from capsule.pins import Pin, PinnedFile
from capsule.terminal import console

SMALL_COUNT, LARGE_COUNT, LARGE_SIZE = 256, 24, (4032, 3024)
BATCH_SIZE = {"cpu": 8, "cuda": MICRO_BATCH_SIZE["image", "cuda"]}  # The baselines' own.


def ours(recipe: Recipe, paths: list[Path], device: devices.Device) -> Callable[[], None]:
    items = {path.name: [Picture(PinnedFile(path=path, pin=Pin.of_file(path)))] for path in paths}

    def run() -> None:
        for folder in cache_folder().glob("features/*"):
            shutil.rmtree(folder)
        if problems := check_items({"model": recipe}, items):
            raise SystemExit("\n".join(problems))
        extract({"model": recipe}, items, device)

    return run


def large_copies(paths: list[Path], folder: Path) -> list[Path]:
    """Enlarged, with grain added so that each file is as costly to decode as a phone's."""
    grain = np.random.default_rng(0).normal(0, 4, (*LARGE_SIZE[::-1], 1)).astype(np.int16)
    for path in paths:
        pixels = np.asarray(Image.open(path).convert("RGB").resize(LARGE_SIZE)) + grain
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / path.name, "JPEG", quality=92)
    return [folder / path.name for path in paths]


def compare(title: str, count: int, runs: dict[str, Callable[[], None]], repeats: int) -> None:
    rates: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(repeats):
        for name, run in runs.items():
            start = time.perf_counter()
            run()
            rates[name].append(count / (time.perf_counter() - start))
    print(title)
    for name, found in rates.items():
        print(f"  {name}: {statistics.median(found):.2f} a second ({min(found):.2f} to {max(found):.2f})")
    baseline, extraction = map(statistics.median, rates.values())
    print(f"  ratio of medians: {extraction / baseline:.2f}", flush=True)


@torch.inference_mode()
def measure(photos: list[Path], recipe: Recipe, device: devices.Device, repeats: int, scratch: Path) -> None:
    use_full_precision()
    with checked_folder(recipe) as folder:
        model = transformers.AutoModel.from_pretrained(folder).to(device).eval()
    # As DINOv2's own preprocessor_config.json sets it up.
    processor = transformers.BitImageProcessor(size={"shortest_edge": 256}, crop_size=224)
    pixels = processor([Image.open(path) for path in photos], return_tensors="pt").pixel_values.to(device)
    large = large_copies(photos[:LARGE_COUNT], scratch)

    def bare() -> None:
        for batch in pixels.split(BATCH_SIZE[device]):
            model(pixel_values=batch).last_hidden_state.mean(dim=1).cpu()

    def plain_loop() -> None:
        for path in large:
            inputs = processor(Image.open(path), return_tensors="pt").to(device)
            model(**inputs).last_hidden_state.mean(dim=1).cpu()

    model(pixel_values=pixels[: BATCH_SIZE[device]])
    ours(recipe, photos[:2], device)()
    runs = {"bare model": bare, "extraction": ours(recipe, photos, device)}
    compare(f"{len(photos)} photographs", len(photos), runs, repeats)
    megabytes = statistics.mean(path.stat().st_size for path in large) / 1e6
    runs = {"plain transformers loop": plain_loop, "extraction": ours(recipe, large, device)}
    compare(f"{len(large)} twelve-megapixel JPEGs of {megabytes:.1f} MB", len(large), runs, repeats)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--encoder", choices=["dinov2-small", "dinov2"], default="dinov2-small")
    parser.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    if not (photos := sorted(options.photos.glob("*.jpg"))[:SMALL_COUNT]):
        parser.error(f"{options.photos} holds no .jpg file")
    recipe, device = resolve(options.encoder, Path()), devices.choose(options.device)
    fetch([recipe], Path())
    console.quiet = True
    transformers.logging.disable_progress_bar()
    print(f"{options.encoder} on {devices.describe(device)}, {torch.get_num_threads()} threads")
    with tempfile.TemporaryDirectory() as scratch:
        # A cache of its own, so that the user's features are neither used nor deleted.
        Path(scratch, "files").symlink_to((cache_folder() / "files").resolve())
        os.environ["CAPSULE_CACHE"] = scratch
        measure(photos, recipe, device, options.repeats, Path(scratch))


if __name__ == "__main__":
    main()

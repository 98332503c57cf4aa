"""python -m evals.generator [FOLDER] [--seed N]"""

import argparse
import gzip
import json
from pathlib import Path

from evals.generator.render import record
from evals.generator.sets import SEED, all_sets


def write_sets(folder: Path, seed: int = SEED) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, packets in all_sets(seed).items():
        data = "".join(json.dumps(record(packet)) + "\n" for packet in packets).encode()
        # The standard set stays readable, as the example of the format.
        if name == "standard":
            (folder / f"{name}.jsonl").write_bytes(data)
        else:
            (folder / f"{name}.jsonl.gz").write_bytes(gzip.compress(data, mtime=0))
        print(f"{name}: {len(packets)} packets")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write the labelled sets.")
    parser.add_argument("folder", nargs="?", type=Path, default=Path(__file__).parent.parent / "sets")
    parser.add_argument("--seed", type=int, default=SEED)
    arguments = parser.parse_args()
    write_sets(arguments.folder, arguments.seed)

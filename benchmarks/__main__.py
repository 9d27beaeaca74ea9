"""Every feature through every interface at three sizes, the peers, and what re-embedding and Ray cost in quality."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import features, peers, spreading

PARTS = ("features", "peers", "spreading")

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("data", type=Path, help="a folder with blogcatalog, 1ks-10kn and twitter-sh")
parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
parser.add_argument("--accounts", type=int, nargs="+", default=[300, 3_000, 30_000], help="the sizes for the features")

if __name__ == "__main__":
    given = parser.parse_args()
    for part in given.parts:
        with TemporaryDirectory() as scratch:
            if part == "features":
                features.measure(Path(scratch), given.accounts)
            else:
                {"peers": peers, "spreading": spreading}[part].measure(given.data.absolute(), Path(scratch))
        print()

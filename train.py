"""The same as `tfspectral train`."""

import sys

from tfspectral.cli.main import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])

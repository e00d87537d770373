"""The program. Other programs call `podgrid.cli.main`, which cleans up after itself."""

import sys
from typing import NoReturn

from podgrid.cli import main
from podgrid_engine.support.collector import ending_process


def run() -> NoReturn:
    with ending_process():
        sys.exit(main())


if __name__ == "__main__":
    run()

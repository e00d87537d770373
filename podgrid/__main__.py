import sys

from podgrid.cli import main

sys.exit(main())

"""`python -m sorus`."""

import sys

from sorus.cli import main

sys.exit(main())

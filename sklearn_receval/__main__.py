"""``python -m sklearn_receval``, the same as the ``receval`` command."""

import sys

from sklearn_receval._cli import main

if __name__ == "__main__":
    sys.exit(main())

import sys

from pictolex.cli.main import main

sys.exit(main())

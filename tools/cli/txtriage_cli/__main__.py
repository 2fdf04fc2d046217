import sys

from txtriage_cli.main import main

sys.exit(main())

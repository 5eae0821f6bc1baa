import sys

from persona_test.cli import main

sys.exit(main())

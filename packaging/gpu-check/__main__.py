"""Lets `python3 FOLDER` run the check. The check starts its own children through here too."""

import sys

if sys.argv[1:] == ["--as-rank"]:
    from gpu_check.rank import main
elif sys.argv[1:] == ["--as-probe"]:
    from gpu_check.probe import main
else:
    from gpu_check.check import main

sys.exit(main())

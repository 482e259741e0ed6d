"""Run one job, given as MODULE:FUNCTION and a JSON list, and print what it returns."""

import json
import pkgutil
import sys

if __name__ == "__main__":
    job = pkgutil.resolve_name(f"{__package__}.{sys.argv[1]}")
    print(json.dumps(job(*json.loads(sys.argv[2]))))

"""`make bench`, or `python -m tests.bench [NAME...]`: one JSON line for each benchmark."""

import json
import os
import sys
import tempfile
from pathlib import Path

from tests.bench import measures
from tests.support.broker import running_broker

for name in [name for name in os.environ if name.startswith("RECOUP_")]:
    del os.environ[name]

with running_broker() as broker, tempfile.TemporaryDirectory() as folder:
    for name in sys.argv[1:] or ["speed", "cap", "scale", "start_up"]:
        print(json.dumps({name: getattr(measures, name)(broker.address, Path(folder))}), flush=True)

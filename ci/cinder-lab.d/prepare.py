"""Makes the empty databases, and the key that Keystone signs with."""

import base64
import os
import sqlite3
from pathlib import Path

for name in "keystone", "cinder", "placement", "nova", "nova-api":
    # The services keep readers open while they write, which only write-ahead logging allows.
    sqlite3.connect(f"{name}.db").execute("pragma journal_mode=wal")
Path("keys/0").write_bytes(base64.urlsafe_b64encode(os.urandom(32)))
